#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <limits>
#include <memory>
#include <spargo/nonlinear/time_stepper.hpp>
#include <support/allocations.hpp>
#include <vector>

#include "reaction.hpp"

using Catch::Matchers::ContainsSubstring;
using spargo::Newton;
using spargo::NonlinearReason;
using spargo::Refresh;
using spargo::TimeScheme;
using spargo::TimeStepper;
using test::JacobiGmres;
using test::Law;
using test::Reaction;

namespace {

/// The norm of L(n) x + x^3 - b, on the host.
template <class Scalar>
double cubic_residual(const spargo::Vector<Scalar>& x, Scalar b) {
  const std::vector<Scalar> xs = test::whole(x);
  const std::vector<Scalar> Ax = test::laplacian_1d<Scalar>(static_cast<int>(xs.size())) * xs;
  double norm = 0;
  for (std::size_t i = 0; i < xs.size(); ++i)
    norm = std::hypot(norm, spargo::magnitude(Ax[i] + xs[i] * xs[i] * xs[i] - b));
  return norm;
}

/// The bytes that `work()` hands to `Kokkos::deep_copy`, as every transfer between host and device is.
template <class Work>
std::uint64_t bytes_copied_during(const Work& work) {
  using Space = Kokkos::Tools::SpaceHandle;
  static std::uint64_t total = 0;  // the callback cannot capture
  total = 0;
  Kokkos::Tools::Experimental::set_begin_deep_copy_callback(
      [](Space, const char*, const void*, Space, const char*, const void*, std::uint64_t bytes) { total += bytes; });
  work();
  Kokkos::Tools::Experimental::set_begin_deep_copy_callback(nullptr);
  return total;
}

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

/// M x' + x = cos(t), with a diagonal M.
struct DrivenReaction : Reaction<> {
  vector_type diagonal;

  [[nodiscard]] vector_type mass() const { return diagonal; }
  void set_time(double t) const { fill(b, std::cos(t)); }
};

/// L(n) x' + x = 0.
struct ConsistentMassDecay : Reaction<> {
  Matrix M = chain(static_cast<int>(A.rows()), 1);

  [[nodiscard]] const Matrix& mass() const { return M; }
  Matrix jacobian(const vector_type& x, double shift = 0) {
    A = chain(static_cast<int>(M.rows()), shift);
    makes_new_matrices = true;
    return Reaction::jacobian(x);
  }
  void residual(const vector_type& x, const vector_type& f) const { copy(x, f); }
};

}  // namespace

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

TEST_CASE("Repeated time steps allocate nothing, copy no vector or matrix, and repeat bit for bit") {
  Reaction<> problem(Law::cube, 20000, 1, 1);
  TimeStepper stepper(problem, JacobiGmres(), {.step = 0.5});
  const auto x = problem.constant(2);
  const auto run = [&] {
    fill(x, 2);
    stepper.restart(0);
    CHECK(stepper.advance(x, 1).converged());
  };
  run();
  std::vector<double> first;
  const std::uint64_t vector_bytes = bytes_copied_during([&] { first = to_host(x); });
  CHECK(bytes_copied_during(run) < vector_bytes / 4);
  CHECK(test::allocations_during(run) == 0);
  CHECK(to_host(x) == first);
}

TEST_CASE("The time schemes have their orders, on equal and on varying steps", "[ranks]") {
  const TimeScheme scheme = GENERATE(TimeScheme::backward_euler, TimeScheme::bdf2);
  const double unevenness = GENERATE(0.0, 0.15);
  Reaction<> problem(Law::square, 2, 0, 0);  // x' = -x^2
  const auto error = [&](int steps) {
    const auto x = problem.constant(1);
    TimeStepper stepper(problem, JacobiGmres(), {.step = 1, .scheme = scheme});
    for (int k = 1; k <= steps; ++k) CHECK(stepper.advance(x, (k + k % 2 * unevenness) / steps).steps == 1);
    return test::distance(x, 0.5);
  };
  const double order = std::log2(error(40) / error(80));
  CHECK(std::abs(order - (scheme == TimeScheme::bdf2 ? 2 : 1)) < 0.1);
}

TEST_CASE("The time stepper takes a diagonal mass with algebraic rows, and a time", "[ranks]") {
  DrivenReaction problem{{Law::linear, 2, 0, 0}, test::on_device(std::vector{2.0, 0.0}, test::spread(2))};
  const auto exact = [](double t) { return std::vector{(std::cos(t) + 2 * std::sin(t)) / 5, std::cos(t)}; };
  const auto x = test::on_device(exact(1), test::spread(2));
  const auto result = TimeStepper(problem, JacobiGmres(), {.step = 0.01, .start = 1}).advance(x, 1.7);
  CHECK((result.time == 1.7 && result.steps == 70));
  CHECK(std::abs(test::whole(x)[0] - exact(1.7)[0]) < 1e-4);
  CHECK(std::abs(test::whole(x)[1] - exact(1.7)[1]) < 1e-12);
}

TEST_CASE("The time stepper takes a mass matrix", "[ranks]") {
  ConsistentMassDecay problem{{Law::linear, 2, 0, 0}};
  const auto x = test::on_device(std::vector{1.0, -1.0}, test::spread(2));  // L(2) x = 3 x
  CHECK(TimeStepper(problem, JacobiGmres(), {.step = 1}).advance(x, 1).converged());
  CHECK(test::relative_error(test::whole(x), {0.75, -0.75}) < 1e-8);
}

TEST_CASE("The time stepper cuts a step on which Newton fails, and stops at a blow-up", "[ranks]") {
  Reaction<> problem(Law::square, 2, 0, 0);
  const auto x = problem.constant(-1);  // x = 1 / (t - 1); backward Euler has no root for a first step above 1/4
  TimeStepper stepper(problem, JacobiGmres(), {.step = 0.4, .shortest_fraction = 1e-2});
  const auto first = stepper.advance(x, 0.4);
  CHECK((first.converged() && first.cuts == 1 && first.steps == 2 && stepper.time() == 0.4));
  const auto second = stepper.advance(x, 2);
  CHECK((!second.converged() && second.time < 1 && stepper.time() == second.time));
  CHECK(std::isfinite(norm(x)));
  CHECK_THAT(second.message(), ContainsSubstring("Stuck at time"));
  CHECK_THROWS_WITH(stepper.advance(x, 0), ContainsSubstring("cannot advance"));
  CHECK_THROWS_WITH(TimeStepper(problem, JacobiGmres(), {}), ContainsSubstring("must be positive"));
}

TEST_CASE("The time stepper carries on through a steady state", "[ranks]") {
  Reaction<> problem(Law::cube, 10, 1, 3);
  const auto x = problem.constant(1);
  const auto result = TimeStepper(problem, JacobiGmres(), {.step = 5}).advance(x, 200);
  CHECK((result.converged() && result.cuts == 0));
  CHECK(cubic_residual(x, 3.0) < 1e-12);
}

TEST_CASE("The time stepper names a diagonal entry that is not stored", "[ranks]") {
  test::HostMatrix<> host(2);
  host(0, 0) = host(0, 1) = host(1, 0) = 1;
  Reaction<> problem(Law::linear, 2, 0, 1);
  problem.A = test::on_device(host);
  problem.makes_new_matrices = true;
  CHECK_THROWS_WITH(TimeStepper(problem, JacobiGmres(), {.step = 1}).advance(problem.constant(0), 1),
                    ContainsSubstring("no diagonal entry in global row 1"));
}
