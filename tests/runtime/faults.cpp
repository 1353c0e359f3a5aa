#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <limits>
#include <support/awkward.hpp>
#include <support/instances.hpp>
#include <support/solving.hpp>

namespace runtime_faults_tests {

// The faults that users of sparse solvers report, in every method and with every preconditioner.

using namespace spargo;
using namespace test;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinRel;

struct Chosen {
  Method method;
  Preconditioning preconditioner;
  double rtol = 1e-8;

  SolveResult operator()(const CrsMatrix<double>& A, const Vector<double>& b, const Vector<double>& x) const {
    return solve(A, b, x, {.rtol = rtol, .method = method, .preconditioner = preconditioner});
  }
};

Chosen any_solver() {
  const auto method = GENERATE(Method::automatic, Method::cg, Method::bicgstab, Method::gmres, Method::fgmres);
  return {method, GENERATE(Preconditioning::automatic, Preconditioning::jacobi)};
}

std::vector<double> constant(int n, double value) { return std::vector<double>(n, value); }

std::vector<double> times(double factor, std::vector<double> x) {
  for (double& value : x) value *= factor;
  return x;
}

TEST_CASE("Success is measured against b, not against the first residual", "[ranks]") {
  const HostMatrix<> A = laplacian_1d(50);
  const auto [result, x] = solved(A, constant(50, 1), any_solver(), times(1e8, random_vector(50)));
  INFO(result.message());
  CHECK(result.converged());
  CHECK(relative_residual(A, constant(50, 1), x) <= 1.01e-8);
}

TEST_CASE("A tolerance below rounding error ends as stagnated, with the true residual", "[ranks]") {
  const HostMatrix<> A = laplacian_2d(9);
  Chosen solver = any_solver();
  solver.rtol = 1e-19;
  const auto [result, x] = solved(A, random_vector(81), solver);
  INFO(result.message());
  CHECK(result.reason == Reason::stagnated);
  CHECK(result.relative_residual < 1e-13);
  CHECK_THAT(result.relative_residual, WithinRel(relative_residual(A, random_vector(81), x), 0.5));
}

TEST_CASE("Penalty rows do not hide the other rows", "[ranks]") {
  const Chosen solver = any_solver();
  for (const int n : {20, 100}) {
    if (n > 50 && solver.preconditioner == Preconditioning::jacobi) continue;
    HostMatrix<> A = laplacian_1d(n);
    std::vector<double> b(n);
    for (const int i : {0, n - 1}) A(i, i) += b[i] = 1e30;
    const auto [result, x] = solved(A, b, solver);
    INFO(result.message());
    CHECK(result.converged());
    CHECK(relative_error(x, constant(n, 1)) < (n == 20 ? 1e-6 : 1e-4));
  }
}

TEST_CASE("The scale of A and b changes nothing but the scale of x", "[ranks]") {
  const Chosen solver = any_solver();
  const std::vector<double> b = random_vector(144);
  const auto plain = solved(laplacian_2d(12), b, solver);
  for (const auto& [of_a, of_b] :
       {std::pair{1.0, 1e-30}, {1e-100, 1e-100}, {1e100, 1e100}, {1.0, 1e-200}, {1e-60, 1e200}}) {
    HostMatrix<> A = laplacian_2d(12);
    A.scale(of_a);
    const auto [result, x] = solved(A, times(of_b, b), solver);
    INFO(result.message() << ' ' << of_a << ' ' << of_b);
    CHECK(result.converged());
    CHECK(result.iterations == plain.result.iterations);
    CHECK(relative_error(times(of_a / of_b, x), plain.x) < 1e-7);
  }
}

TEST_CASE("Badly scaled rows give the answer of the unscaled system", "[ranks]") {
  const Chosen solver = any_solver();
  const std::vector<double> expected = random_vector(20);
  HostMatrix<> A = laplacian_1d(20);
  for (int i = 0; i < 20; i += 2) A.scale_row(i, 1e-10);
  const auto [result, x] = solved(A, A * expected, solver);
  INFO(result.message());
  CHECK((result.converged() || solver.method == Method::cg));  // the matrix is no longer symmetric
  CHECK((!result.converged() || relative_error(x, expected) < 1e-5));
}

TEST_CASE("Multigrid tells badly scaled rows from large coefficients", "[ranks]") {
  const Chosen solver{Method::automatic, Preconditioning::automatic};
  for (HostMatrix<> A : {laplacian_1d(2000), laplacian_2d(50)}) {
    for (int i = 0; i < A.size(); i += 2) A.scale_row(i, 1e-10);
    const auto [result, x] = solved(A, A * constant(A.size(), 1), solver);
    CHECK(result.converged());
    CHECK(result.iterations <= 25);
    CHECK(relative_error(x, constant(A.size(), 1)) < 1e-4);
  }
  HostMatrix<> flow = islands(56, 1e6);
  for (int i = 1; i < flow.size(); ++i) {
    flow(i, i) += 0.1;
    flow(i, i - 1) -= i % 55 > 0 ? 0.1 : 0;
  }
  CHECK(iterations_to_solve(flow, solver) <= 25);
}

TEST_CASE("A norm that overflows is refused", "[ranks]") {
  CHECK_THROWS_WITH(solved(laplacian_2d(3), constant(9, 1e308), any_solver()), ContainsSubstring("overflows"));
}

TEST_CASE("Nothing to do takes no steps", "[ranks]") {
  const Chosen solver = any_solver();
  const HostMatrix<> A = laplacian_1d(100);
  const auto check = [](const Solution<double>& solution, int steps, const std::vector<double>& expected) {
    CHECK(solution.result.converged());
    CHECK(solution.result.iterations == steps);
    CHECK(relative_error(solution.x, expected) < 1e-14);
  };
  check(solved(A, constant(100, 0), solver, random_vector(100)), 0, constant(100, 0));
  check(solved(A, A * random_vector(100), solver, random_vector(100)), 0, random_vector(100));
  HostMatrix<> twice(100);
  for (int i = 0; i < 100; ++i) twice(i, i) = 2;
  check(solved(twice, times(2, random_vector(100)), solver), 1, random_vector(100));
  check(solved(HostMatrix<>(0), {}, solver), 0, {});
}

TEST_CASE("A singular system is solved if it is consistent, and reported if not", "[ranks]") {
  Chosen solver = any_solver();
  solver.preconditioner = Preconditioning::automatic;
  const HostMatrix<> A = floating(laplacian_1d(200));
  CHECK(iterations_to_solve(A, solver) < 40);
  const auto [result, x] = solved(A, constant(200, 1), solver);
  CHECK(result.reason == Reason::inconsistent);
  CHECK(relative_error(x, constant(200, 0)) < 1e3);
}

TEST_CASE("A missing or zero diagonal is solved, with exact factors or without", "[ranks]") {
  HostMatrix<> A(2);
  A(0, 1) = A(1, 0) = 1;
  if (GENERATE(true, false)) A(0, 0) = 1;
  const SolveOptions<double> options{.memory_limit = GENERATE(1e9, 0.0)};
  const auto [result, x] = solved(A, A * random_vector(2),
                                  [&](const auto& M, const auto& b, const auto& y) { return solve(M, b, y, options); });
  CHECK(result.converged());
  CHECK(relative_error(x, random_vector(2)) < 1e-12);
}

TEST_CASE("The fallbacks do not depend on the scale either", "[ranks]") {
  const Chosen solver{Method::automatic, GENERATE(Preconditioning::automatic, Preconditioning::ilu)};
  const HostMatrix<> indefinite = shifted(laplacian_2d(8), -0.5);
  const auto plain = solved(indefinite, random_vector(64), solver);
  for (const double factor : {0x1p-330, 0x1p330}) {
    HostMatrix<> A = indefinite;
    A.scale(factor);
    const auto [result, x] = solved(A, times(factor, random_vector(64)), solver);
    CHECK(result.converged());
    CHECK(result.iterations == plain.result.iterations);
    CHECK(relative_error(x, plain.x) < 1e-7);
  }
}

TEST_CASE("An empty row, or a repeated one, does not stop a consistent system", "[ranks]") {
  HostMatrix<> A = shifted(laplacian_2d(8), -0.5);
  A.rows[5].clear();
  A.rows[40] = A.rows[20];
  CHECK(iterations_to_solve(A, Chosen{Method::automatic, Preconditioning::automatic}) < 5);
}

TEST_CASE("Nothing to coarsen is solved without a factorisation", "[ranks]") {
  for (const HostMatrix<>& A :
       {shifted(HostMatrix<>(5000), 1), with_identity_rows(laplacian_2d(20), [](int i) { return i % 2 == 0; })}) {
    const auto [result, x] = solved(A, random_vector(A.size()), Chosen{Method::automatic, Preconditioning::automatic});
    CHECK(relative_residual(A, random_vector(A.size()), x) <= 1.01e-8);
    CHECK_THAT(result.description, !ContainsSubstring("LU"));
  }
}

TEST_CASE("An update is never stale, and a changed pattern is an error", "[ranks]") {
  const Preconditioning kind = GENERATE(Preconditioning::automatic, Preconditioning::ilu, Preconditioning::direct);
  HostMatrix<> A = laplacian_2d(16);
  const Solver solver(on_device(A), {.preconditioner = kind});
  const auto solve_again = [&](const auto& /*A*/, const auto& b, const auto& x) { return solver.solve(b, x); };
  const auto before = solved(A, random_vector(256), solve_again);
  A.scale(1000);
  solver.update(on_device(A));
  const auto after = solved(A, random_vector(256), solve_again);
  CHECK(after.result.iterations == before.result.iterations);
  CHECK(relative_error(times(1000, after.x), before.x) < 1e-7);
  A(3, 200) = 1;
  CHECK_THROWS_WITH(solver.update(on_device(A)), ContainsSubstring("pattern of the matrix has changed"));
}

TEST_CASE("A NaN or an infinity is refused with its row", "[ranks]") {
  const Chosen solver = any_solver();
  for (const double bad : {std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::infinity()}) {
    HostMatrix<> A = laplacian_1d(100);
    std::vector<double> spoilt = constant(100, 1);
    spoilt[71] = bad;
    CHECK_THROWS_WITH(solved(A, spoilt, solver), ContainsSubstring("row 71 of b"));
    CHECK_THROWS_WITH(solved(A, constant(100, 1), solver, spoilt), ContainsSubstring("row 71 of the initial guess"));
    A(71, 70) = bad;
    CHECK_THROWS_WITH(solved(A, constant(100, 1), solver), ContainsSubstring("row 71 of the matrix"));
  }
}

TEST_CASE("Ranks may own few rows or none", "[ranks]") {
  const Chosen solver = any_solver();
  const int ranks = world().size();
  for (const bool is_small : {true, false}) {
    const HostMatrix<> A = is_small ? laplacian_1d(6) : laplacian_2d(16);
    const int own = is_small ? (world().rank() == ranks / 2 ? 6 : 0) : (world().rank() == 0 ? 257 - ranks : 1);
    const Layout layout = Layout::from_local_size(world(), own);
    const std::vector<double> b = random_vector(A.size());
    const Vector<double> x(layout);
    const Vector<double> alone(A.size());
    const SolveResult result = solver(on_device(A, layout, layout), on_device(b, layout), x);
    const SolveResult reference = solver(on_device(A, A.size(), A.size()), on_device(b, A.size()), alone);
    CHECK(result.converged());
    CHECK(relative_error(whole(x), whole(alone)) < 1e-6);
    if (solver.preconditioner == Preconditioning::automatic)
      CHECK(std::abs(result.iterations - reference.iterations) <= 1);
  }
}

}  // namespace runtime_faults_tests
