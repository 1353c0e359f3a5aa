#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <support/awkward.hpp>
#include <support/instances.hpp>
#include <support/solving.hpp>

using namespace spargo;
using namespace test;
using Catch::Matchers::ContainsSubstring;

namespace {

SolveResult automatically(const HostMatrix<>& A, const SolveOptions<double>& options = {}) {
  const std::vector<double> b = A * random_vector(A.size());
  const auto [result, x] =
      solved(A, b, [&](const auto& M, const auto& rhs, const auto& guess) { return solve(M, rhs, guess, options); });
  INFO(result.description);
  CHECK(result.converged() == (relative_residual(A, b, x) <= 1.001e-8));
  return result;
}

}  // namespace

TEST_CASE("solve chooses the method from the matrix", "[ranks]") {
  for (const auto& [A, solver] : {std::pair{laplacian_2d(30), "CG with AMG"},
                                  {negated(laplacian_2d(30)), "CG with AMG"},
                                  {convection_2d(30, 5), "BiCGStab with AMG"},
                                  {shifted(laplacian_2d(30), 2), "CG with Jacobi"}}) {
    const SolveResult result = automatically(A);
    CHECK(result.converged());
    CHECK(result.solver == solver);
  }
}

TEST_CASE("solve moves on when a method fails, and says so", "[ranks]") {
  const SolveResult result = automatically(shifted(laplacian_2d(12), -0.5));
  CHECK(result.converged());
  CHECK_THAT(result.description, ContainsSubstring("CG with AMG: indefinite"));
}

TEST_CASE("solve takes zero diagonals", "[ranks]") {
  HostMatrix<> exchange(2);
  exchange(0, 1) = exchange(1, 0) = 1;
  CHECK(automatically(exchange).converged());

  HostMatrix<> saddle = laplacian_1d(40);
  for (int i = 30; i < 40; ++i) {
    saddle.rows[i] = {{3 * (i - 30), 1.0}};
    saddle(3 * (i - 30), i) = 1;
  }
  saddle.rows[29].erase(30);
  CHECK(automatically(saddle).converged());
}

TEST_CASE("A null space that the user names is kept out of x, and out of b", "[ranks]") {
  // D A D for a floating A has the null vector 1 / d.
  HostMatrix<> A = floating(laplacian_2d(30));
  std::vector<double> null_vector = random_vector(A.size(), 3);
  for (double& value : null_vector) value += 1.5;
  for (int i = 0; i < A.size(); ++i) {
    for (auto& [j, value] : A.rows[i]) value /= null_vector[i] * null_vector[j];
  }
  MultiVector<double> null_space;
  null_space.push_back(on_device(null_vector, spread(A.size())));
  null_space.push_back(null_space[0]);
  for (const Method method : {Method::cg, Method::bicgstab, Method::fgmres}) {
    const auto solver = [&](const auto& M, const auto& b, const auto& x) {
      return solve(M, b, x, {.method = method, .null_space = null_space});
    };
    const std::vector<double> b = A * random_vector(A.size());
    const auto [result, x] = solved(A, b, solver);
    CHECK(result.converged());
    CHECK(result.iterations <= 25);
    CHECK(relative_residual(A, b, x) <= 1.01e-8);
    CHECK(std::abs(std::inner_product(x.begin(), x.end(), null_vector.begin(), 0.0)) < 1e-9);
    CHECK(solved(A, null_vector, solver).result.reason == Reason::inconsistent);
  }
}

TEST_CASE("Naming the null space of a floating island costs the rest nothing", "[ranks]") {
  HostMatrix<> A = laplacian_2d(40);
  const HostMatrix<> island = floating(laplacian_2d(10));
  A.rows.resize(A.columns = 1700);
  std::vector<double> indicator(1700);
  for (int i = 0; i < 100; ++i) {
    indicator[1600 + i] = 1;
    for (const auto& [j, value] : island.rows[i]) A(1600 + i, 1600 + j) = value;
  }
  SolveOptions<double> options;
  options.null_space.push_back(on_device(indicator, spread(1700)));
  CHECK(automatically(A, options).iterations <= 20);
}

TEST_CASE("solve keeps to its limit and reports every iteration", "[ranks]") {
  int calls = 0;
  const SolveResult result =
      automatically(laplacian_2d(30),
                    {.max_iterations = 3, .monitor = [&](int step, double /*residual*/) { CHECK(step == ++calls); }});
  CHECK(result.reason == Reason::iteration_limit);
  CHECK(result.iterations == 3);
  CHECK(calls == 3);
}

TEST_CASE("solve refuses sizes that do not fit", "[ranks]") {
  const auto A = on_device(laplacian_1d(10));
  const Vector<double> x(A.row_layout());
  CHECK_THROWS_WITH(solve(A, Vector<double>(spread(11)), x), ContainsSubstring("b has 11 rows"));
  CHECK_THROWS_WITH(solve(on_device(HostMatrix<>(10, 9)), x, x), ContainsSubstring("10 by 9"));
  CHECK_THROWS_WITH(solve(A, x, x), ContainsSubstring("different vectors"));
}
