#include <algorithm>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <spargo/direct/direct.hpp>
#include <string>
#include <support/allocations.hpp>
#include <support/solving.hpp>
#include <vector>

namespace direct_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::Direct;
using spargo::FillOrdering;
using test::HostMatrix;

/// The result of one pass through the factors, without refinement, which would hide their faults.
template <class Solver, class Scalar>
std::vector<Scalar> direct_pass(const Solver& direct, const std::vector<Scalar>& b) {
  const auto x = test::on_device(b, test::spread(std::ssize(b)));
  direct.apply(x, x);
  return test::whole(x);
}

template <class Solver, class Scalar>
double residual_of_one_pass(const Solver& direct, const HostMatrix<Scalar>& A) {
  const std::vector<Scalar> b = A * test::random_vector<Scalar>(A.size());
  return test::relative_residual(A, b, direct_pass(direct, b));
}

/// A few random entries a row, one of them on a cyclic shift, and next to nothing on the diagonal.
template <class Scalar>
HostMatrix<Scalar> scattered_matrix(int n, int per_row) {
  HostMatrix<Scalar> A(n);
  for (int i = 0; i < n; ++i) {
    A(i, (i + 7) % n) = 1;
    for (int k = 0; k < per_row; ++k)
      A(i, static_cast<int>(spargo::uniform(k + 5, i) * n)) = test::random_number<Scalar>(k, i);
  }
  return A;
}

/// The Laplacian of an m by m grid, which is singular.
template <class Weight>
HostMatrix<> floating_grid(int m, const Weight& weight_of_edge) {
  HostMatrix<> A(m * m);
  const auto link = [&](int i, int j) {
    const double weight = weight_of_edge(i, j);
    A(i, j) = A(j, i) = -weight;
    A(i, i) += weight;
    A(j, j) += weight;
  };
  for (int i = 0; i < m * m; ++i) {
    if (i % m > 0) link(i, i - 1);
    if (i >= m) link(i, i - m);
  }
  return A;
}

/// All entries of the tridiagonal matrix are 1, so that every third leading minor is zero.
HostMatrix<> tridiagonal_ones(int n) {
  HostMatrix<> A = test::laplacian_1d(n);
  for (auto& row : A.rows) {
    for (auto& entry : row) entry.second = 1;
  }
  return A;
}

TEMPLATE_TEST_CASE("Direct solves unsymmetric matrices in one pass", "[direct][ranks]", double, test::Complex, float) {
  const int n = GENERATE(1, 2, 33, 1200);  // the last has a dense core, which is cut into a chain of fronts
  const auto A = scattered_matrix<TestType>(n, 5);
  const Direct direct(test::on_device(A));
  CHECK(residual_of_one_pass(direct, A) < (sizeof(TestType) == 4 ? 0.05 : 1e-9));
  test::iterations_to_solve(
      A, [&](const auto&, const auto& b, const auto& x) { return Direct(direct).solve(b, x); },
      sizeof(TestType) == 4 ? 1e-4 : 1e-8);
}

TEST_CASE("Every ordering gives the solution, and the good ones fill less", "[direct][ranks]") {
  const HostMatrix<> A = test::convection_2d(60, 3);
  const auto flops_with = [&](FillOrdering ordering) {
    const Direct direct(test::on_device(A), {.ordering = ordering});
    CHECK(residual_of_one_pass(direct, A) < 1e-14);
    CHECK(direct.analyses() == 1);
    return direct.estimate().flops;
  };
  const double banded = flops_with(FillOrdering::natural);
  CHECK(flops_with(FillOrdering::automatic) < banded);
  CHECK(flops_with(FillOrdering::dissection) < banded);
  if constexpr (spargo::detail::has_eigen) {
    CHECK(flops_with(FillOrdering::minimum_degree) < banded);
  } else {
    CHECK_THROWS_WITH(flops_with(FillOrdering::minimum_degree), ContainsSubstring("needs Eigen"));
  }
}

TEST_CASE("Column counts are those of an elimination carried out in full", "[direct]") {
  using namespace spargo::detail;
  constexpr int n = 150;
  const auto A = test::on_device(scattered_matrix<double>(n, 1), n, n);
  const HostLists graph = symmetric_graph(host_crs(A).pattern, identity_order(n), identity_order(n));
  const EliminationTree tree(graph, level_dissection_order(graph));
  std::vector<int> sorted = tree.order;
  std::ranges::sort(sorted);
  REQUIRE(sorted == identity_order(n));

  const std::vector<int> place = inverse_order(tree.order);
  std::vector is_filled(n, std::vector<bool>(n));
  for (int i = 0; i < n; ++i) {
    for (const int j : graph[i]) is_filled[place[i]][place[j]] = true;
  }
  std::vector<int> counts(n, 1);
  for (int k = 0; k < n; ++k) {
    for (int i = k + 1; i < n; ++i) {
      if (!is_filled[i][k]) continue;
      ++counts[k];
      for (int j = k + 1; j < n; ++j) is_filled[i][j] = is_filled[i][j] || is_filled[k][j];
    }
  }
  CHECK(tree.counts == counts);
}

TEST_CASE("Direct solves a saddle point with badly scaled rows", "[direct][ranks]") {
  constexpr int m = 20;
  HostMatrix<> A = test::laplacian_2d(m);
  A.rows.resize(A.columns = m * m + m * m / 2);
  for (int k = 0; k < m * m / 2; ++k) {
    A(m * m + k, 2 * k) = A(2 * k, m * m + k) = 1;
    A(m * m + k, 2 * k + 1) = A(2 * k + 1, m * m + k) = -1;
  }
  const double scale = GENERATE(1.0, 1e-100, 1e100);
  for (int i = 0; i < A.size(); ++i) A.scale_row(i, i % 2 == 0 ? scale : 1e-10 * scale);
  const std::vector<double> x = test::random_vector(A.size());
  CHECK(test::relative_error(direct_pass(Direct(test::on_device(A)), A * x), x) < 1e-12);
}

TEST_CASE("Direct searches for pivots where those of the matching cancel", "[direct][ranks]") {
  const HostMatrix<> A = tridiagonal_ones(3001);
  const Direct direct(test::on_device(A), {.ordering = FillOrdering::dissection});
  CHECK(direct.analyses() == 2);
  CHECK(residual_of_one_pass(direct, A) < 1e-13);
}

TEST_CASE("One pass is accurate on islands of a huge coefficient", "[direct][ranks]") {
  constexpr int m = 48;
  const auto is_on_island = [](int i) { return (i / m / 8 + i % m / 8) % 3 == 0; };
  HostMatrix<> A = floating_grid(m, [&](int i, int j) { return is_on_island(i) && is_on_island(j) ? 1e11 : 1; });
  A(m * m - 1, m * m - 1) += 1e3;
  CHECK(residual_of_one_pass(Direct(test::on_device(A), {.allow_singular = true}), A) < 1e-13);
}

TEST_CASE("A solve changes to sturdier pivots when refinement fails", "[direct][ranks]") {
  HostMatrix<> A = test::laplacian_2d(40);
  for (int i = 0; i < A.size(); ++i) {
    for (auto& [j, value] : A.rows[i]) value = std::pow(1e20, test::random_number(i, j));
  }
  Direct direct(test::on_device(A), {.allow_singular = true});
  const int analyses = direct.analyses();
  test::iterations_to_solve(A, [&](const auto&, const auto& b, const auto& x) { return direct.solve(b, x); });
  CHECK(direct.analyses() > analyses);
}

TEST_CASE("Dissection by levels is not misled by a node that touches all others", "[direct]") {
  using namespace spargo::detail;
  constexpr int n = 2000;
  HostMatrix<> A = test::laplacian_1d(n);
  for (int i = 0; i < n; ++i) A(0, i) = 1;
  const HostLists graph = symmetric_graph(host_crs(test::on_device(A)).pattern, identity_order(n), identity_order(n));
  CHECK(std::ranges::max(EliminationTree(graph, level_dissection_order(graph)).counts) == 4);
}

TEST_CASE("An update keeps pivots that serve and replaces those that do not", "[direct][ranks]") {
  HostMatrix<> A = test::laplacian_2d(30);
  Direct direct(test::on_device(A));
  const Direct copy = direct;
  A.scale(1e-30);
  direct.update(test::on_device(A));
  CHECK(copy.analyses() == 1);
  CHECK(residual_of_one_pass(copy, A) < 1e-14);

  for (int i = 0; i < A.size(); ++i) A(i, i) = 0;
  for (int i = 0; i < A.size(); ++i) A(i, i ^ 1) = 1e-29;
  direct.update(test::on_device(A));
  CHECK(copy.analyses() > 1);
  CHECK(residual_of_one_pass(copy, A) < 1e-14);

  A(0, 5) = 1;
  CHECK_THROWS_WITH(direct.update(test::on_device(A)), ContainsSubstring("pattern"));
}

TEST_CASE("Direct names a row of a singular matrix, and recovers", "[direct][ranks]") {
  const HostMatrix<> good = test::laplacian_1d(40);
  Direct direct(test::on_device(good));
  HostMatrix<> A = good;
  std::string message = "singular: global row 39 ";
  SECTION("a row of zeros") { A.scale_row(39, 0); }
  SECTION("a block of ones") {
    A(38, 37) = 0;
    A(38, 38) = A(38, 39) = A(39, 38) = A(39, 39) = 1;
    message = "singular: global row 3";
  }
  SECTION("a NaN") {
    A(31, 30) = NAN;
    message = "global row 31 of the matrix holds a NaN";
  }
  CHECK_THROWS_WITH(Direct(test::on_device(A)), ContainsSubstring(message));
  CHECK_THROWS_WITH(direct.update(test::on_device(A)), ContainsSubstring(message));
  CHECK_THROWS_WITH(residual_of_one_pass(direct, good), ContainsSubstring("no factors"));
  direct.update(test::on_device(good));
  const std::vector<double> x = test::random_vector(good.size());
  constexpr double condition = 681;
  CHECK(test::relative_error(direct_pass(direct, good * x), x) < 4 * condition * spargo::epsilon<double>);
}

TEST_CASE("A singular system is refused, or solved if that is allowed and it is consistent", "[direct][ranks]") {
  // With random weights, the last pivot is a rounding error and not zero.
  HostMatrix<> A = floating_grid(GENERATE(5, 50), [](int i, int j) { return 2 + test::random_number(i, j); });
  CHECK_THROWS_WITH(Direct(test::on_device(A)), ContainsSubstring("singular"));
  const auto allowing = [](const auto& matrix, const auto& b, const auto& x) {
    return Direct(matrix, {.allow_singular = true}).solve(b, x);
  };
  CHECK(test::iterations_to_solve(A, allowing) == 1);
  CHECK(test::solved(A, std::vector<double>(A.size(), 1), allowing).result.reason == spargo::Reason::inconsistent);
  A.rows.resize(A.columns += 3);  // empty rows and columns
  CHECK(test::iterations_to_solve(A, allowing) == 1);
}

TEST_CASE("Direct estimates its memory before it takes it", "[direct][ranks]") {
  const auto A = test::on_device(test::laplacian_2d(40));
  const spargo::DirectEstimate estimate = Direct<spargo::CrsMatrix<double>>::analyze(A).estimate();
  CHECK(estimate.entries > static_cast<double>(A.entries()));
  CHECK(estimate.bytes > 8 * estimate.entries);
  CHECK_THROWS_WITH(Direct(A, {.memory_limit = estimate.bytes - 1}), ContainsSubstring("but the limit is"));
  CHECK(Direct(A, {.memory_limit = estimate.bytes}).estimate().flops == estimate.flops);
  CHECK_THROWS_WITH(Direct(A, {.memory_limit = -1}), ContainsSubstring("negative"));
  CHECK_THROWS_WITH(Direct(test::on_device(HostMatrix<>(4, 5))), ContainsSubstring("square"));
}

TEST_CASE("Direct takes empty matrices and ranks without rows", "[direct][ranks]") {
  const HostMatrix<> A = test::laplacian_1d(GENERATE(0, 6));
  const auto& world = test::world();
  const auto layout = spargo::Layout::from_local_size(world, world.rank() == world.size() - 1 ? A.size() : 0);
  const std::vector<double> expected = test::random_vector(A.size());
  const spargo::Vector<double> x(layout);
  CHECK(Direct(test::on_device(A, layout, layout)).solve(test::on_device(A * expected, layout), x).converged());
  CHECK(test::relative_error(test::whole(x), expected) < 1e-14);
}

TEST_CASE("Direct adds up repeated entries, in any order", "[direct]") {
  const spargo::Context<> context;
  const spargo::CrsMatrix<double> A(2, 2, spargo::to_device<int>(context, "offsets", {0, 4, 6}),
                                    spargo::to_device<int>(context, "indices", {0, 1, 0, 1, 0, 0}),
                                    spargo::to_device<double>(context, "values", {5, 1, -5, 1, 3, 1}), context);
  CHECK(direct_pass(Direct(A), std::vector{6.0, 8.0}) == std::vector{2.0, 3.0});
}

TEST_CASE("Direct repeats bit for bit on independent blocks, and allocates nothing to do so", "[direct]") {
  const HostMatrix<> block = test::convection_2d(12, 1);
  HostMatrix<> A(40 * block.size());
  for (int i = 0; i < A.size(); ++i) {
    for (const auto& [j, value] : block.rows[i % block.size()]) A(i, i - i % block.size() + j) = value * (1 + i % 7);
  }
  const auto matrix = test::on_device(A);
  const std::vector<double> rhs = test::random_vector(A.size());
  const auto b = test::on_device(rhs, matrix.row_layout());
  const spargo::Vector<double> x(matrix.row_layout());
  Direct direct(matrix);
  CHECK(direct.solve(b, x).iterations == 1);
  const std::vector<double> first = to_host(x);
  CHECK(test::relative_residual(A, rhs, first) < 1e-13);
  CHECK(test::allocations_during([&] {
          direct.update(matrix);
          CHECK(direct.solve(b, x).converged());
        }) == 0);
  CHECK(to_host(x) == first);
}

TEST_CASE("a dense border that outweighs all pivots does not make the factors dense", "[direct]") {
  const int n = 2000;
  const double coupling = GENERATE(0.0, -1.0);
  HostMatrix<> A(n);
  for (int i = 1; i < n; ++i) {
    A(i, i) = 2.1;
    A(i, 0) = A(0, i) = 1;
    if (i > 1 && coupling != 0) A(i, i - 1) = A(i - 1, i) = coupling;
  }
  const std::vector<double> b = A * test::random_vector(n);
  const spargo::Vector<double> x(n);
  Direct direct(test::on_device(A), {.rtol = 1e-30});  // out of reach, so that every kind of pivot is tried
  CHECK(direct.solve(test::on_device(b, n), x).relative_residual < 1e-12);
  CHECK(direct.analyses() > 1);
  CHECK(direct.estimate().entries < 0.1 * n * n);
}

TEST_CASE("The search for pivots stops at the memory limit, and leaves Direct usable", "[direct]") {
  const int n = 1500;
  HostMatrix<> A(n);
  for (int i = 1; i < n; ++i) {
    A(i, i) = 1e-8 * (2 + test::random_number(1, i));  // no stable pivot unless the columns are scaled
    A(i, 0) = A(0, i) = 1;
  }
  const auto matrix = test::on_device(A);
  const std::vector<double> b = A * test::random_vector(n);
  Direct direct(matrix, {.memory_limit = 4.0 * n * n, .rtol = 1e-30});
  const std::vector<double> before = direct_pass(direct, b);
  CHECK_THROWS_WITH(direct.solve(test::on_device(b, n), spargo::Vector<double>(n)),
                    ContainsSubstring("the search for stable pivots needs over"));
  CHECK_THROWS_WITH(direct_pass(direct, b), ContainsSubstring("no factors"));
  direct.update(matrix);
  CHECK(test::relative_error(direct_pass(direct, b), before) == 0);
}

}  // namespace direct_tests
