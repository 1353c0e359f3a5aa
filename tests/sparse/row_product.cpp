#include <catch2/catch_template_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/sparse/block_matrix.hpp>

#include "reference.hpp"

namespace sparse_row_product_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::BlockMatrix;
using spargo::SlicedMatrix;
using test::Complex;
using test::HostMatrix;
using test::Split;

/// All sizes are multiples of 6, for blocks of 2 and 3.
template <class Scalar>
std::map<std::string, HostMatrix<Scalar>> shapes() {
  using test::random_matrix;
  const auto one_long = [](int i) { return i == 40 ? 9000 : test::short_row(i); };
  const auto mostly_empty = [](int i) { return i % 301 == 7 ? 3 : 0; };
  return {{"0 by 0", HostMatrix<Scalar>(0)},
          {"no columns", HostMatrix<Scalar>(6, 0)},
          {"no entries", HostMatrix<Scalar>(42)},
          {"banded", test::laplacian_2d<Scalar>(72)},
          {"tall", random_matrix<Scalar>(606, 18, test::short_row)},
          {"mostly empty", random_matrix<Scalar>(1500, 1500, mostly_empty)},
          {"one long row", random_matrix<Scalar>(102, 6000, one_long)}};
}

template <class Matrix, class Scalar>
void check_products(const Matrix& A, const HostMatrix<Scalar>& reference) {
  const auto xs = test::random_vector<Scalar>(reference.columns);
  const auto x = test::on_device(xs, A.column_layout());
  const spargo::Vector<Scalar> y(A.row_layout());
  std::vector<Scalar> expected = reference * xs;
  fill(y, Scalar(std::nanf("")));
  A.apply(x, y);
  CHECK(test::relative_error(test::whole(y), expected) <= test::rounding<Scalar>);

  fill(y, Scalar(std::nanf("")));
  multiply_add(Scalar(2), A, x, Scalar(0), y, y);
  multiply_add(Scalar(-1), A, x, Scalar(3), y, y);
  for (Scalar& value : expected) value *= 5;
  CHECK(test::relative_error(test::whole(y), expected) <= test::rounding<Scalar>);
}

template <int Block, class Index = int, class Offset = Index, class Scalar>
void check_all_formats(const HostMatrix<Scalar>& reference, Split split) {
  const auto A = test::on_device<Index, Offset>(reference, test::split(split, reference.size(), Block),
                                                test::spread(reference.columns, Block));
  check_products(A, reference);
  check_products(SlicedMatrix<Scalar>(A), reference);
  check_products(BlockMatrix<Scalar, Block>(A), reference);
}

TEMPLATE_TEST_CASE("every format multiplies matrices of every shape", "[sparse][ranks]", float, double, Complex) {
  for (const auto& [shape, reference] : shapes<TestType>()) {
    INFO(shape);
    for (const Split split : {Split::even, Split::one_rank, Split::lopsided}) check_all_formats<3>(reference, split);
  }
}

TEST_CASE("every format multiplies matrices of random shapes", "[sparse][ranks]") {
  const int seed = GENERATE(range(0, 40));
  CAPTURE(seed);
  const auto draw = [&](int index, int most) {
    return static_cast<int>(std::pow(most + 1, spargo::uniform(seed, index)));
  };
  const int longest = draw(0, 300);
  const auto length = [&](int i) { return draw(3 + i, longest + 1) - 1; };
  check_all_formats<3>(test::random_matrix(3 * draw(1, 200), 3 * draw(2, 200), length, seed),
                       static_cast<Split>(seed % 3));
}

TEST_CASE("every format takes 64-bit indices", "[sparse][ranks]") {
  for (const auto& [shape, reference] : shapes<double>()) {
    INFO(shape);
    check_all_formats<2, std::int64_t>(reference, Split::even);
  }
}

TEMPLATE_TEST_CASE("slices hold columns that lie more than 16 bits apart", "[sparse][ranks]", float, double) {
  const int distance = GENERATE(65535, 65536, 3 * 65536, 599999);
  auto reference = test::random_matrix<TestType>(300, 600000, [](int i) { return i > 100 && i < 200 ? 5 : 0; });
  reference(0, 0) = 1;
  reference(3, distance) = 2;
  reference(299, 4) = 3;
  check_all_formats<3>(reference, Split::even);
}

TEST_CASE("columns may be unsorted and repeated", "[sparse]") {
  std::vector<int> offsets = {0};
  std::vector<int> indices;
  std::vector<double> values;
  const auto reference = test::laplacian_1d(6);
  for (const auto& row : reference.rows) {
    for (const double share : {0.25, 0.75}) {
      for (auto entry = row.rbegin(); entry != row.rend(); ++entry) {
        indices.push_back(entry->first);
        values.push_back(share * entry->second);
      }
    }
    offsets.push_back(static_cast<int>(values.size()));
  }
  const auto A = test::stored(6, 6, offsets, indices, values);
  check_products(A, reference);
  check_products(SlicedMatrix<double>(A), reference);
  check_products(BlockMatrix<double, 3>(A), reference);
}

TEST_CASE("the fused dot product conjugates and repeats bit for bit", "[sparse][ranks]") {
  constexpr int n = 9003;
  const auto reference = test::random_matrix<Complex>(n, n, test::short_row);
  const auto layout = test::spread(n, 3);
  const auto xs = test::random_vector<Complex>(n);
  const auto product = reference * xs;
  Complex expected = 0;
  for (int i = 0; i < n; ++i) expected += Kokkos::conj(xs[i]) * product[i];

  const auto x = test::on_device(xs, layout);
  const auto check = [&](const auto& A) {
    const spargo::Vector<Complex> y(layout);
    const Complex found = multiply_and_dot(A, x, y);
    CHECK(Kokkos::abs(found - expected) < 1e-12 * Kokkos::abs(expected));
    CHECK(test::relative_error(test::whole(y), product) < 1e-14);
    for (int run = 0; run < 10; ++run) CHECK(multiply_and_dot(A, x, y) == found);
  };
  const auto A = test::on_device(reference, layout, layout);
  check(A);
  check(SlicedMatrix<Complex>(A));
  check(BlockMatrix<Complex, 3>(A));
}

TEST_CASE("copies take new values and refuse a new pattern", "[sparse][ranks]") {
  auto reference = test::laplacian_2d(6);
  const auto layout = test::spread(36, 3);
  const auto upload = [&] { return test::on_device(reference, layout, layout); };
  SlicedMatrix<double> sliced(upload());
  BlockMatrix<double, 3> blocks(upload());
  reference.scale(1000);
  sliced.update(upload());
  blocks.update(upload());
  check_products(sliced, reference);
  check_products(blocks, reference);

  reference.rows[35].erase(34);
  reference(35, 33) = 1;
  CHECK_THROWS_WITH(sliced.update(upload()), ContainsSubstring("pattern"));
  CHECK_THROWS_WITH(blocks.update(upload()), ContainsSubstring("pattern"));
  using Blocks = BlockMatrix<double, 3>;
  CHECK_THROWS_WITH(Blocks(test::on_device(test::laplacian_1d(7))), ContainsSubstring("whole blocks"));
}

}  // namespace sparse_row_product_tests
