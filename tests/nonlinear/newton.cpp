#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <limits>
#include <memory>
#include <spargo/nonlinear/time_stepper.hpp>
#include <vector>

#include "reaction.hpp"

namespace nonlinear_newton_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::Newton;
using spargo::NonlinearReason;
using spargo::Refresh;
using spargo::TimeScheme;
using spargo::TimeStepper;
using test::cubic_residual;
using test::JacobiGmres;
using test::Law;
using test::Reaction;

/// Jacobi, which returns NaNs from when `is_spoilt` is set until its next update.
struct PerishableJacobi {
  spargo::Jacobi<double> jacobi;
  std::shared_ptr<bool> is_spoilt;

  void update(const spargo::CrsMatrix<double>& J) {
    jacobi.update(J);
    *is_spoilt = false;
  }
  void apply(const spargo::Vector<double>& r, const spargo::Vector<double>& z) const {
    *is_spoilt ? fill(z, std::nan("")) : jacobi.apply(r, z);
  }
};

/// Gives only products with the Jacobian.
struct UnassembledReaction {
  Reaction<> inner;

  void residual(const spargo::Vector<double>& x, const spargo::Vector<double>& f) const { inner.residual(x, f); }
  spargo::MatrixFree<double> jacobian(const spargo::Vector<double>& x) {
    const auto J = inner.jacobian(x);
    return {J.row_layout(), [J](const auto& v, const auto& y) { J.apply(v, y); }, J.context()};
  }
};

TEST_CASE("Newton converges quadratically, with exact and with adaptive linear solves", "[ranks]") {
  const bool is_exact = GENERATE(true, false);
  Reaction<> problem(Law::cube, 40, 1, 1);
  const auto x = problem.constant(2);
  spargo::NewtonOptions options{.rtol = 0, .atol = 1e-13};
  if (is_exact) options.linear_rtol = 1e-12;
  const auto result = Newton(problem, JacobiGmres(), options).solve(x);
  CHECK(result.reason == NonlinearReason::converged);
  CHECK(cubic_residual(x, 1.0) < 2e-13);
  int quadratic_steps = 0;
  for (std::size_t k = 1; k < result.steps.size(); ++k) {
    const double before = result.steps[k - 1].residual_norm;
    if (before > 1 || before < 1e-6) continue;
    CHECK(result.steps[k].residual_norm < 2 * before * before);
    ++quadratic_steps;
  }
  CHECK(quadratic_steps >= 2);
}

TEST_CASE("Adaptive linear tolerances save linear iterations", "[ranks]") {
  Reaction<> problem(Law::cube, 40, 100, 1);
  const auto exact = Newton(problem, JacobiGmres(), {.linear_rtol = 1e-10}).solve(problem.constant(50));
  const auto adaptive = Newton(problem, JacobiGmres()).solve(problem.constant(50));
  CHECK((exact.converged() && adaptive.converged()));
  CHECK(adaptive.cost.linear_iterations < exact.cost.linear_iterations);
}

TEST_CASE("Newton backtracks from a NaN and from an overshoot", "[ranks]") {
  Reaction<> logarithm(Law::log, 1, 0, 0);  // on several ranks, some have no rows
  const auto x = logarithm.constant(3);
  const auto result = Newton(logarithm, JacobiGmres(), {.line_search = GENERATE(true, false)}).solve(x);
  CHECK(result.converged());
  CHECK(result.steps.at(0).length == 0.5);
  CHECK(test::distance(x, 1) < 1e-8);

  Reaction<> arctangent(Law::arctangent, 3, 0, 0);
  const auto y = arctangent.constant(10);
  CHECK(Newton(arctangent, JacobiGmres()).solve(y).converged());
  CHECK(test::distance(y, 0) < 1e-7);
  CHECK(!Newton(arctangent, JacobiGmres(), {.line_search = false}).solve(arctangent.constant(10)).converged());
}

TEST_CASE("Newton names each way to fail", "[ranks]") {
  Reaction<> logarithm(Law::log, 2, 0, 0);
  const double huge = std::numeric_limits<double>::infinity();
  for (const double guess : {-1.0, 0.0, std::nan(""), huge})
    CHECK(Newton(logarithm, JacobiGmres(), {.atol = huge}).solve(logarithm.constant(guess)).reason ==
          NonlinearReason::not_finite);

  Reaction<> rootless(Law::square, 2, 0, -1);
  const auto x = rootless.constant(0.3);
  CHECK(Newton(rootless, JacobiGmres()).solve(x).reason == NonlinearReason::no_descent);
  CHECK(test::distance(x, 0) < 0.3);
  const auto singular = Newton(rootless, JacobiGmres()).solve(rootless.constant(0));
  CHECK(singular.reason == NonlinearReason::linear_solve_failed);
  CHECK_THAT(singular.message(), ContainsSubstring("zero diagonal in global row 0"));

  const auto limited = Newton(logarithm, JacobiGmres(), {.max_iterations = 2}).solve(logarithm.constant(3));
  CHECK((limited.reason == NonlinearReason::iteration_limit && limited.iterations == 2));
  CHECK_THROWS_WITH(Newton(logarithm, JacobiGmres(), {.linear_rtol = 1}), ContainsSubstring("(0, 1)"));
  CHECK_THROWS_WITH(Newton(logarithm, JacobiGmres(), {.reuse = {.interval = 0}}), ContainsSubstring("interval"));
}

TEST_CASE("A NaN in x is not convergence even if the residual hides it", "[ranks]") {
  Reaction<> problem(Law::linear, 2, 0, 0);
  const spargo::Equations blind{[](const auto& /*x*/, const auto& f) { fill(f, 0); },
                                [&](const auto& x) { return problem.jacobian(x); }};
  CHECK(Newton(blind, JacobiGmres()).solve(problem.constant(std::nan(""))).reason == NonlinearReason::not_finite);
}

TEST_CASE("Newton accepts a guess that is exact, or right to rounding error, at any scale", "[ranks]") {
  Reaction<> cubic(Law::cube, 20, 1, 0);
  const auto nothing = Newton(cubic, JacobiGmres()).solve(cubic.constant(0));
  CHECK((nothing.converged() && nothing.iterations == 0));

  fill(cubic.b, 3);
  const auto x = cubic.constant(1);
  CHECK(Newton(cubic, JacobiGmres(), {.rtol = 0}).solve(x).reason == NonlinearReason::rounding_level);
  CHECK(cubic_residual(x, 3.0) < 1e-13);
  CHECK(Newton(cubic, JacobiGmres()).solve(x).converged());

  Reaction<> linear(Law::linear, 20, 1, 1);
  const int iterations = Newton(linear, JacobiGmres()).solve(linear.constant(0)).iterations;
  fill(linear.b, GENERATE(1e-200, 1e200));
  const auto scaled = Newton(linear, JacobiGmres()).solve(linear.constant(0));
  CHECK((scaled.converged() && scaled.iterations == iterations));
}

TEST_CASE("The rounding error of a huge unknown does not excuse an equation without a root", "[ranks]") {
  Reaction<> problem(Law::square, 2, 0, 0);
  problem.b = test::on_device(std::vector{0x1p120, -1.0}, test::spread(2));
  CHECK(!Newton(problem, JacobiGmres()).solve(test::on_device(std::vector{0x1p60, 0.3}, test::spread(2))).converged());
}

TEST_CASE("Newton solves complex equations in single precision", "[ranks]") {
  using Complex = Kokkos::complex<float>;
  Reaction<Complex> problem(Law::cube, 10, 1, Complex(1, 2));
  const auto x = problem.constant(1);
  CHECK(Newton(problem, JacobiGmres()).solve(x).converged());
  CHECK(cubic_residual(x, Complex(1, 2)) < 1e-3);
}

TEST_CASE("Pseudo-transient continuation finds the stable state", "[ranks]") {
  Reaction<> problem(Law::bistable, 3, 0, 0);
  const auto x = problem.constant(0.2);
  CHECK(Newton(problem, JacobiGmres()).solve(x).converged());
  CHECK(test::distance(x, 0) < 1e-8);
  fill(x, 0.2);
  CHECK(Newton(problem, JacobiGmres(), {.pseudo_time_step = 0.5}).solve(x).converged());
  CHECK(test::distance(x, 1) < 1e-8);

  Reaction<> logarithm(Law::log, 3, 0, 0);
  fill(x, 3);
  const auto result = Newton(logarithm, JacobiGmres(), {.pseudo_time_step = 1e3}).solve(x);
  CHECK((result.converged() && result.steps.at(0).length == 0));
  CHECK(test::distance(x, 1) < 1e-7);
}

TEST_CASE("Newton and the time stepper work without a matrix", "[ranks]") {
  const auto plain_gmres = [](const spargo::MatrixFree<double>& J) { return spargo::Gmres(J); };
  UnassembledReaction cubic{{Law::cube, 20, 1, 1}};
  const auto x = cubic.inner.constant(2);
  CHECK(Newton(cubic, plain_gmres, {.rtol = 1e-12, .pseudo_time_step = 1}).solve(x).converged());
  CHECK(cubic_residual(x, 1.0) < 1e-10);

  UnassembledReaction decay{{Law::linear, 20, 0, 0}};
  fill(x, 1);
  CHECK(
      TimeStepper(decay, plain_gmres, {.step = 0.25, .scheme = TimeScheme::backward_euler}).advance(x, 1).converged());
  CHECK(test::distance(x, std::pow(1.25, -4)) < 1e-12);
}

TEST_CASE("An old preconditioner serves the new Jacobian, as often as the policy says", "[ranks]") {
  Reaction<> problem(Law::cube, 30, 1, 1);
  problem.makes_new_matrices = GENERATE(false, true);
  const auto twice = [&](const spargo::ReuseOptions& reuse) {
    Newton newton(problem, JacobiGmres(), {.linear_rtol = 1e-12, .reuse = reuse});
    spargo::NonlinearCost cost = newton.solve(problem.constant(2)).cost;
    const auto second = newton.solve(problem.constant(2));
    CHECK(second.converged());
    cost += second.cost;
    return cost;
  };
  const int jacobians = twice({}).jacobians;
  CHECK(twice({}).setups == jacobians);
  const auto interval = twice({Refresh::interval, 4});
  CHECK((interval.jacobians == jacobians && interval.setups == (jacobians + 3) / 4));
  const auto per_solve = twice({Refresh::per_solve});
  CHECK((per_solve.jacobians == jacobians && per_solve.setups == 2));
  const auto automatic = twice({Refresh::automatic});
  CHECK((automatic.jacobians == jacobians && automatic.setups == test::world().max(automatic.setups)));
}

TEST_CASE("A preconditioner that fails with age is set up again", "[ranks]") {
  Reaction<> problem(Law::cube, 30, 1, 1);
  const PerishableJacobi M{spargo::Jacobi(problem.A), std::make_shared<bool>(false)};
  const auto spoil = [&](const spargo::NonlinearResult& result) { *M.is_spoilt = result.iterations == 2; };
  const auto x = problem.constant(2);
  const auto result =
      Newton(problem, spargo::Gmres(problem.A, M), {.reuse = {Refresh::per_solve}, .monitor = spoil}).solve(x);
  CHECK((result.converged() && result.cost.setups == 2));
  CHECK(cubic_residual(x, 1.0) < 1e-6);
}

TEST_CASE("A solver whose preconditioner has no update is made anew", "[ranks]") {
  Reaction<> problem(Law::cube, 30, 1, 1);
  int made = 0;
  const auto with_lambda = [&](const spargo::CrsMatrix<double>& J) {
    ++made;
    return spargo::Gmres(J, [M = spargo::Jacobi(J)](const auto& r, const auto& z) { M.apply(r, z); });
  };
  const auto result = Newton(problem, with_lambda).solve(problem.constant(2));
  CHECK((result.converged() && made == result.iterations));
}

TEST_CASE("An error in the residual on one rank reaches all", "[ranks]") {
  Reaction<> problem(Law::cube, 30, 1, 1);
  int calls = 0;
  const spargo::Equations fragile{[&](const auto& x, const auto& f) {
                                    if (++calls == 3 && test::world().rank() == 0) spargo::fail("no table");
                                    problem.residual(x, f);
                                  },
                                  [&](const auto& x) { return problem.jacobian(x); }};
  CHECK_THROWS_WITH(Newton(fragile, JacobiGmres()).solve(problem.constant(2)), ContainsSubstring("no table"));
}

}  // namespace nonlinear_newton_tests
