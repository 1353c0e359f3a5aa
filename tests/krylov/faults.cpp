#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <limits>
#include <support/awkward.hpp>
#include <support/solving.hpp>
#include <utility>
#include <vector>

#include "compositions.hpp"

namespace krylov_faults_tests {

// The faults that users of sparse solvers report, in every Krylov method.

using namespace spargo;
using namespace test;
using Catch::Matchers::ContainsSubstring;

std::vector<double> scaled_by(double factor, std::vector<double> x) {
  for (double& value : x) value *= factor;
  return x;
}

TEST_CASE("Every method measures success against b", "[ranks]") {
  for (const Composed& solver : compositions({Helper::none, Helper::amg})) {
    INFO(words_for(solver));
    const std::vector<double> ones(50, 1);
    const auto [result, x] = solved(laplacian_1d(50), ones, solver, scaled_by(1e8, random_vector(50)));
    INFO(result.message());
    CHECK(result.converged());
    CHECK(relative_residual(laplacian_1d(50), ones, x) <= 1.01e-8);
  }
}

TEST_CASE("No method takes the drift of its recurrence for success", "[ranks]") {
  // Rounding x leaves a residual far above the tolerance, but the estimates of the methods go on falling.
  HostMatrix<> A = laplacian_1d(30);
  for (int i = 10; i < 20; ++i) {
    A(i, i + 1) = A(i + 1, i) -= 1e8;
    A(i, i) += 1e8;
    A(i + 1, i + 1) += 1e8;
  }
  for (Composed solver : compositions({Helper::jacobi})) {
    if (solver.method.family == Family::richardson) solver.helper = Helper::amg;  // or it gets nowhere
    INFO(words_for(solver));
    solver.options.rtol = 1e-12;
    const auto [result, x] = solved(A, random_vector(30), solver);
    INFO(result.message());
    CHECK(result.reason == Reason::stagnated);
    CHECK((result.relative_residual > 1e-10 && result.relative_residual < 1e-6));
    CHECK(std::abs(std::log(result.relative_residual / relative_residual(A, random_vector(30), x))) < 1.5);
  }
}

TEST_CASE("Every method reports a tolerance out of reach", "[ranks]") {
  for (Composed solver : compositions({Helper::jacobi})) {
    INFO(words_for(solver));
    solver.options.rtol = 1e-19;
    const SolveResult result = solved(laplacian_2d(7), random_vector(49), solver).result;
    INFO(result.message());
    CHECK(result.reason == Reason::stagnated);
    CHECK(result.relative_residual < 1e-14);
  }
}

TEST_CASE("Every method sees past penalty rows and badly scaled rows", "[ranks]") {
  for (const Composed& solver : compositions({Helper::none, Helper::jacobi, Helper::amg})) {
    INFO(words_for(solver));
    HostMatrix<> A = laplacian_1d(20);
    std::vector<double> b(20);
    for (const int i : {0, 19}) A(i, i) += b[i] = 1e30;
    const auto penalised = solved(A, b, solver);
    CHECK(penalised.result.converged());
    CHECK(relative_error(penalised.x, std::vector<double>(20, 1)) < 1e-6);

    A = laplacian_1d(20);
    for (int i = 0; i < 20; i += 2) A.scale_row(i, 1e-10);
    const auto [result, x] = solved(A, A * random_vector(20), solver);
    INFO(result.message());
    CHECK((result.converged() || (solver.method.needs_symmetry() && result.reason == Reason::not_symmetric)));
    CHECK((!result.converged() || relative_error(x, random_vector(20)) < 1e-5));
  }
}

TEST_CASE("No method has an absolute threshold", "[ranks]") {
  const std::vector<double> b = random_vector(81);
  for (const Composed& solver : compositions({Helper::none, Helper::amg})) {
    INFO(words_for(solver));
    const auto plain = solved(laplacian_2d(9), b, solver);
    for (const auto& [of_a, of_b] : {std::pair{1.0, 1e-30}, {1e-100, 1e-100}, {1e100, 1e100}}) {
      HostMatrix<> A = laplacian_2d(9);
      A.scale(of_a);
      const auto [result, x] = solved(A, scaled_by(of_b, b), solver);
      INFO(result.message() << ' ' << of_a);
      CHECK(result.converged());
      CHECK(result.iterations == plain.result.iterations);
      CHECK(relative_error(scaled_by(of_a / of_b, x), plain.x) < 1e-7);
    }
  }
}

TEST_CASE("Every method takes one step for a multiple of the identity, and none if there is nothing to do", "[ranks]") {
  HostMatrix<> twice(30);
  for (int i = 0; i < 30; ++i) twice(i, i) = 2;
  for (const Composed& solver : compositions({Helper::none, Helper::jacobi})) {
    INFO(words_for(solver));
    const auto [result, x] = solved(twice, scaled_by(2, random_vector(30)), solver);
    CHECK(result.converged());
    CHECK(result.iterations == 1);
    CHECK(relative_error(x, random_vector(30)) < 1e-14);
    CHECK(solved(twice, std::vector<double>(30), solver).result.iterations == 0);
    CHECK(solved(HostMatrix<>(0), {}, solver).result.converged());
    const auto exact = solved(twice, scaled_by(2, random_vector(30)), solver, random_vector(30));
    CHECK((exact.result.converged() && exact.result.iterations == 0 && exact.x == random_vector(30)));
  }
}

TEST_CASE("Every method refuses a NaN or an infinity, and names its row", "[ranks]") {
  const std::vector<double> ones(30, 1);
  for (const Composed& solver : compositions({Helper::none})) {
    INFO(words_for(solver));
    for (const double bad : {std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::infinity()}) {
      HostMatrix<> A = laplacian_1d(30);
      std::vector<double> spoilt = ones;
      spoilt[17] = bad;
      CHECK_THROWS_WITH(solved(A, spoilt, solver), ContainsSubstring("row 17 of b"));
      CHECK_THROWS_WITH(solved(A, ones, solver, spoilt), ContainsSubstring("row 17 of the initial guess"));
      A(17, 16) = bad;
      CHECK_THROWS_WITH(solved(A, ones, solver), ContainsSubstring("row 17 of the matrix"));
    }
  }
}

TEST_CASE("No method keeps anything of the values that it has solved with", "[ranks]") {
  for (const Composed& solver : compositions({Helper::none})) {
    INFO(words_for(solver));
    const auto A = on_device(laplacian_2d(6));
    const auto solve_again = [solve = solver.method.make(A, Identity(), {})](const auto& /*A*/, const auto& b,
                                                                             const auto& x) { return solve(b, x); };
    const auto before = solved(laplacian_2d(6), random_vector(36), solve_again);
    upload(A.context(), scaled_by(1000, to_host(A.context(), A.values())).data(), A.values());
    const auto after = solved(laplacian_2d(6), random_vector(36), solve_again);
    CHECK(after.result.iterations == before.result.iterations);
    CHECK(relative_error(scaled_by(1000, after.x), before.x) < 1e-7);
  }
}

TEST_CASE("Every method takes the rounding of a float cycle where coefficients jump", "[ranks]") {
  const HostMatrix<> A = islands(40, 1e6);
  for (Composed solver : compositions({Helper::amg})) {
    INFO(words_for(solver));
    solver.options.max_iterations = solver.method.name == "MINRES" ? 20 : 100;
    iterations_to_solve(A, solver);
  }
}

TEST_CASE("Every kind of GMRES takes a preconditioner that is far from linear", "[ranks]") {
  for (const KrylovMethod<double>& method : every_method<double>()) {
    if (method.family != Family::gmres) continue;
    INFO(method.name);
    int calls = 0;
    const auto varying = [&](const Vector<double>& r, const Vector<double>& z) { scale(1 + ++calls % 7, r, z); };
    const auto [result, x] =
        solved(laplacian_2d(5), random_vector(25),
               [&](const auto& A, const auto& b, const auto& y) { return method.make(A, varying, {})(b, y); });
    CHECK(result.converged());
    CHECK(relative_residual(laplacian_2d(5), random_vector(25), x) <= 1.01e-8);
  }
}

TEST_CASE("A method that does not suit the matrix stops early and names the cause", "[ranks]") {
  HostMatrix<> indefinite = laplacian_2d(7);
  for (int i = 0; i < 49; ++i) indefinite(i, i) -= 1.5;
  for (const Composed& solver : compositions({Helper::jacobi})) {
    INFO(words_for(solver));
    const Family family = solver.method.family;
    const SolveResult result = solved(indefinite, random_vector(49), solver).result;
    CHECK(result.reason == (family == Family::cg           ? Reason::indefinite_matrix
                            : family == Family::richardson ? Reason::diverged
                                                           : Reason::converged));
    CHECK(result.iterations < (family == Family::cg ? 10 : 100));
    if (!solver.method.needs_symmetry()) continue;

    const SolveResult skew = solved(convection_2d(12, 30), random_vector(144), solver).result;
    CHECK((skew.reason == Reason::not_symmetric || (family == Family::minres && skew.converged())));
    CHECK(skew.iterations < 200);
    CHECK(skew.relative_residual <= 1);
  }
}

TEST_CASE("Every method solves a singular system if it is consistent", "[ranks]") {
  const HostMatrix<> A = floating(laplacian_1d(200));
  for (const Composed& solver : compositions({Helper::amg})) {
    INFO(words_for(solver));
    const int iterations = iterations_to_solve(A, solver);
    // Multigrid takes this chain for one line. Where ranks cut it, a few modes are slow, and only acceleration finds
    // them.
    CHECK((iterations < 40 || solver.method.family == Family::richardson));
    CHECK(solved(A, std::vector<double>(200, 1), solver).result.reason == Reason::inconsistent);
  }
}

TEST_CASE("Pipelined methods reach the accuracy of the plain ones, also through a float cycle", "[ranks]") {
  for (const Helper helper : {Helper::jacobi, Helper::amg}) {
    const HostMatrix<> A = helper == Helper::amg ? islands(40, 1e4) : laplacian_2d(20);
    int plain = 0;
    for (Composed solver : compositions({helper})) {
      if (solver.method.family == Family::richardson) continue;
      INFO(words_for(solver));
      solver.options = {.rtol = 1e-14, .restart = 200};
      const int iterations = iterations_to_solve(A, solver, 1.5e-14);  // the host adds up in another order
      if (!solver.method.name.starts_with("pipelined")) plain = iterations;
      CHECK(iterations <= plain + plain / 8 + 1);
    }
  }
}

TEST_CASE("Every method agrees with one rank, also if ranks have one row or none", "[ranks]") {
  const int ranks = world().size();
  for (const auto& [A, own] : {std::pair{laplacian_1d(6), world().rank() == ranks / 2 ? 6 : 0},
                               {laplacian_2d(6), world().rank() == 0 ? 37 - ranks : 1}}) {
    const Layout layout = Layout::from_local_size(world(), own);
    const std::vector<double> expected = random_vector(A.size());
    for (const Composed& solver : compositions({Helper::jacobi})) {
      INFO(words_for(solver));
      const Vector<double> x(layout);
      const SolveResult shared = solver(on_device(A, layout, layout), on_device(A * expected, layout), x);
      const SolveResult alone =
          solver(on_device(A, A.size(), A.size()), on_device(A * expected, A.size()), Vector<double>(A.size()));
      CHECK(shared.converged());
      CHECK(relative_error(whole(x), expected) < 1e-6);
      CHECK(std::abs(shared.iterations - alone.iterations) <= 1);
    }
  }
}

TEST_CASE("A preconditioner that fails on one rank, at any point, fails every method on all", "[ranks]") {
  using V = Vector<double>;
  const auto A = on_device(laplacian_2d(8));
  const V b = on_device(random_vector(64), A.row_layout());
  for (const KrylovMethod<double>& method : every_method<double>()) {
    INFO(method.name);
    int calls_left = 0;
    const auto solve = method.make(A,
                                   [&](const V& r, const V& z) {
                                     if (--calls_left == 0 && world().rank() == world().size() - 1) fail("it blew up");
                                     scale(0.25, r, z);
                                   },
                                   {});
    for (const int call : {1, 2, 3, 4}) {
      calls_left = call;
      CHECK_THROWS_WITH(solve(b, V(b.layout())), ContainsSubstring("it blew up"));
    }
    calls_left = 0;
    CHECK(solve(b, V(b.layout())).converged());
  }
}

TEST_CASE("Overlapped sums nest, and a failure among them reaches all ranks", "[ranks]") {
  const Communicator ranks = world();
  // The last rank fails before it has started the outer sum, the inner one or the blocking one, or not at all.
  for (const int failing_point : {0, 1, 2, 3, -1}) {
    const auto pass = [&](int point) {
      if (point == failing_point && ranks.rank() == ranks.size() - 1) fail("failed at point {}", point);
    };
    std::vector<double> outer = {1, 2, 3};
    std::vector<double> inner(5000, 1);
    const auto nested = [&] {
      pass(0);
      ranks.sum_each_during(std::span(outer), [&] {
        pass(1);
        ranks.sum_each_during(std::span(inner), [&] {
          pass(2);
          const int total = ranks.sum(2);  // within a CHECK, Catch would swallow the interruption
          CHECK(total == 2 * ranks.size());
        });
        try {
          ranks.collectively([&] { pass(3); });
        } catch (const Error& error) {  // the outer sum outlives a failure that is handled within its work
          CHECK_THAT(error.what(), ContainsSubstring("point 3"));
        }
      });
    };
    if (failing_point >= 0 && failing_point < 3) {
      CHECK_THROWS_WITH(ranks.collectively(nested), ContainsSubstring(fmt::format("point {}", failing_point)));
    } else {
      ranks.collectively(nested);
      CHECK(outer == scaled_by(ranks.size(), {1, 2, 3}));
      CHECK(inner == std::vector<double>(5000, ranks.size()));
    }
  }
}

}  // namespace krylov_faults_tests
