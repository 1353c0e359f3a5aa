#include <algorithm>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <spargo/direct/equilibration.hpp>
#include <spargo/direct/matching.hpp>
#include <spargo/precond/jacobi.hpp>
#include <support/host_matrix.hpp>
#include <vector>

namespace direct_rescaling_tests {

using Catch::Matchers::ContainsSubstring;
using test::HostMatrix;

/// All of a matrix, column by column from its products.
template <class Scalar>
HostMatrix<Scalar> probed_entries(const spargo::CrsMatrix<Scalar>& B) {
  HostMatrix<Scalar> result(static_cast<int>(B.rows()), static_cast<int>(B.columns()));
  const spargo::Vector<Scalar> product(B.row_layout());
  for (int j = 0; j < result.columns; ++j) {
    std::vector<Scalar> unit(result.columns);
    unit[j] = 1;
    B.apply(test::on_device(unit, B.column_layout()), product);
    const std::vector<Scalar> column = test::whole(product);
    for (int i = 0; i < result.size(); ++i) result(i, j) = column[i];
  }
  return result;
}

/// Entries from 1e-12 to 1e12, in about half of the places and on the antidiagonal.
template <class Scalar>
HostMatrix<Scalar> wildly_scaled(int n, int seed) {
  HostMatrix<Scalar> A(n);
  for (int k = 0; k < n * n; ++k) {
    if (test::random_number(seed, k) > 0 || k / n + k % n == n - 1)
      A(k / n, k % n) = test::random_number<Scalar>(seed + 100, k) * std::pow(1e12, test::random_number(seed + 200, k));
  }
  return A;
}

/// Checks that B y = P R b for b = A x and x = C y.
template <class Scalar>
void check_same_system(const HostMatrix<Scalar>& A, const spargo::Rescaling<spargo::CrsMatrix<Scalar>>& rescaling) {
  const spargo::Layout& layout = rescaling.matrix().row_layout();
  const std::vector<Scalar> y = test::random_vector<Scalar>(A.size());
  const spargo::Vector<Scalar> result(layout);
  rescaling.backward(test::on_device(y, layout), result);
  rescaling.forward(test::on_device(A * test::whole(result), layout), result);
  CHECK(test::relative_error(test::whole(result), probed_entries(rescaling.matrix()) * y) < 1e-14);
}

TEMPLATE_TEST_CASE("Equilibration brings every row and column near 1", "[rescaling][ranks]", double, test::Complex) {
  auto A = wildly_scaled<TestType>(12, 1);
  auto rescaling = spargo::equilibrate(test::on_device(A));
  auto B = probed_entries(rescaling.matrix());
  for (int i = 0; i < A.size(); ++i) {
    double in_row = 0;
    double in_column = 0;
    for (int j = 0; j < A.size(); ++j) {
      in_row = std::max(in_row, spargo::magnitude(B(i, j)));
      in_column = std::max(in_column, spargo::magnitude(B(j, i)));
    }
    CHECK(std::min(in_row, in_column) >= 0.5);
    CHECK(std::max(in_row, in_column) < 2);
  }
  check_same_system(A, rescaling);
  A.scale_row(3, 7);
  rescaling.update(test::on_device(A));
  check_same_system(A, rescaling);
}

TEST_CASE("Equilibration keeps symmetry and passes over empty rows", "[rescaling][ranks]") {
  HostMatrix<> A = test::laplacian_1d(9);
  A(0, 0) = 1e30;
  A(4, 5) = A(5, 4) = 1e-7;
  A(7, 8) = A(8, 7) = 1e9;
  A.rows.resize(++A.columns);
  auto B = probed_entries(spargo::equilibrate(test::on_device(A)).matrix());
  for (int k = 0; k < 100; ++k) CHECK(B(k / 10, k % 10) == B(k % 10, k / 10));
}

TEMPLATE_TEST_CASE("Matching finds the largest diagonal of all orders", "[rescaling]", double, test::Complex) {
  constexpr int n = 7;
  const auto A = wildly_scaled<TestType>(n, GENERATE(range(1, 9)));
  const auto rescaling = spargo::match_diagonal(test::on_device(A));
  check_same_system(A, rescaling);
  auto B = probed_entries(rescaling.matrix());
  std::vector<int> order = spargo::detail::identity_order(n);
  const auto product = [&] {
    double result = 1;
    for (int j = 0; j < n; ++j) result *= spargo::magnitude(B(order[j], j));
    return result;
  };
  const double found = product();
  double best_other = 0;
  while (std::ranges::next_permutation(order).found) best_other = std::max(best_other, product());
  CHECK(found >= best_other);
  for (int k = 0; k < n * n; ++k) CHECK(spargo::magnitude(B(k / n, k % n)) <= 2.001);
  for (int i = 0; i < n; ++i) CHECK(spargo::magnitude(B(i, i)) >= 0.499);
}

TEST_CASE("After matching, Jacobi inverts exchanges of rows", "[rescaling][ranks]") {
  HostMatrix<> A(16);
  for (int i = 0; i < 16; ++i) A(i, i ^ 1) = std::pow(10, i);
  const spargo::Layout layout = test::spread(16, 2);
  const auto matched = spargo::match_diagonal(test::on_device(A, layout, layout));
  spargo::Rescaled jacobi(matched, spargo::Jacobi(matched.matrix()));
  A.scale(3);
  jacobi.update(test::on_device(A, layout, layout));
  const std::vector<double> expected = test::random_vector(16);
  const spargo::Vector<double> x(layout);
  jacobi.apply(test::on_device(A * expected, layout), x);
  CHECK(test::relative_error(test::whole(x), expected) < 1e-15);
}

TEST_CASE("Matching scales ghost columns, and names a row that it cannot place", "[rescaling][ranks]") {
  HostMatrix<> A = test::laplacian_1d(12);
  for (int i = 1; i < 12; ++i) A(i, i - 1) = std::pow(3, i);
  check_same_system(A, spargo::match_diagonal(test::on_device(A)));
  A.scale_row(11, 0);
  CHECK_THROWS_WITH(spargo::match_diagonal(test::on_device(A)), ContainsSubstring("global row 11"));
  check_same_system(A, spargo::match_diagonal(test::on_device(A), {.allow_singular = true}));
}

TEST_CASE("The prices prove an assignment cheapest where its searches are long", "[rescaling]") {
  constexpr int n = 5000;
  spargo::detail::HostCrs<std::int64_t> costs;
  for (int i = 0; i < n; ++i) {
    for (int k = 0; k < 5; ++k) {
      costs.pattern.items.push_back(k == 0 ? i : static_cast<int>(n * spargo::uniform(k, i)));
      costs.values.push_back(static_cast<std::int64_t>(1e6 * spargo::uniform(10 + k, i)));
    }
    costs.pattern.close_list();
  }
  const spargo::detail::Assignment found(costs);
  REQUIRE(std::ranges::count(found.column_of_row, -1) == 0);
  int proven_rows = 0;
  for (int i = 0; i < n; ++i) {
    bool is_feasible = found.row_of_column[found.column_of_row[i]] == i;
    bool is_tight = false;
    for (int k = 5 * i; k < 5 * i + 5; ++k) {
      const int j = costs.pattern.items[k];
      const std::int64_t excess = costs.values[k] - found.row_price[i] - found.column_price[j];
      is_feasible = is_feasible && excess >= 0;
      is_tight = is_tight || (excess == 0 && j == found.column_of_row[i]);
    }
    proven_rows += is_feasible && is_tight ? 1 : 0;
  }
  CHECK(proven_rows == n);
}

}  // namespace direct_rescaling_tests
