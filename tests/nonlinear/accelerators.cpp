#include <algorithm>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <spargo/nonlinear/anderson.hpp>
#include <spargo/nonlinear/lbfgs.hpp>
#include <support/allocations.hpp>
#include <vector>

#include "reaction.hpp"

namespace nonlinear_accelerators_tests {

using spargo::Anderson;
using spargo::Lbfgs;
using spargo::NonlinearReason;
using test::Law;
using test::Reaction;

using RealVector = spargo::Vector<double>;

/// G(x) = x - weight F(x).
template <class Scalar>
typename Anderson<Scalar>::Map richardson_map(const Reaction<Scalar>& problem, double weight) {
  return [&problem, weight](const spargo::Vector<Scalar>& x, const spargo::Vector<Scalar>& g) {
    problem.residual(x, g);
    axpby(1, x, -weight, g);
  };
}

/// An objective that `function(x, gradient)` computes on the host.
template <class Function>
auto host_objective(Function function) {
  return [function](const RealVector& x, const RealVector& g) {
    std::vector<double> gradient(x.size());
    const double value = function(test::whole(x), gradient);
    spargo::upload(g.context(), gradient.data() + g.layout().first(), g.values());
    return value;
  };
}

TEMPLATE_TEST_CASE("On a linear map Anderson ends when GMRES does", "[ranks]", double, Kokkos::complex<double>) {
  Reaction<TestType> problem(Law::linear, 6, TestType(1) + test::random_number<TestType>(1, 0) / 2.0, 0);
  problem.b = test::on_device(test::random_vector<TestType>(6), problem.A.row_layout());
  const auto x = problem.constant(0);
  const auto result =
      Anderson<TestType>(richardson_map(problem, 0.5), {.rtol = 1e-7, .damping = GENERATE(1.0, 0.5)}).solve(x);
  CHECK((result.converged() && result.iterations == 7));
  const auto f = problem.constant(0);
  problem.residual(x, f);
  CHECK(norm(f) <= 1e-7 * norm(problem.b));
}

TEST_CASE("Anderson accelerates a nonlinear iteration, and then allocates nothing", "[ranks]") {
  const Reaction<> problem(Law::cube, 50, 10, 0.01);
  const auto plain_x = problem.constant(0);
  const auto plain = Anderson(richardson_map(problem, 0.045), {.max_iterations = 5000, .depth = 0}).solve(plain_x);
  const auto x = problem.constant(0);
  Anderson anderson(richardson_map(problem, 0.045));
  const auto result = anderson.solve(x);
  CHECK((plain.converged() && result.converged()));
  CHECK(5 * result.iterations < plain.iterations);
  CHECK(test::relative_error(test::whole(x), test::whole(plain_x)) < 1e-7);
  fill(x, 0);
  CHECK(test::allocations_during([&] { CHECK(anderson.solve(x).iterations == result.iterations); }) == 0);
}

TEST_CASE("Anderson survives dependent steps and NaNs", "[ranks]") {
  const Reaction<> problem(Law::log, 1, 0, 0);  // with one unknown, any two steps are dependent
  const auto x = problem.constant(30);
  CHECK(Anderson(richardson_map(problem, GENERATE(0.5, 10.0))).solve(x).converged());
  CHECK(test::distance(x, 1) < 1e-7);
  CHECK(Anderson(richardson_map(problem, 1)).solve(problem.constant(-1)).reason == NonlinearReason::not_finite);
  CHECK_THROWS(Anderson(richardson_map(problem, 1), {.damping = 0}));
}

TEST_CASE("Anderson does not take a step that is lost in rounding for a fixed point", "[ranks]") {
  const Reaction<> problem(Law::linear, 1, 0, GENERATE(0.1, 0.7));
  const auto shift = [&](const RealVector& x, const RealVector& g) { combine(1, x, 1, problem.b, g); };
  CHECK(Anderson(shift).solve(problem.constant(0)).reason == NonlinearReason::diverged);
}

TEST_CASE("L-BFGS minimises Rosenbrock's function, whatever its scale and offset", "[ranks]") {
  const double unit = GENERATE(1.0, 1e-150, 1e150);
  const double offset = GENERATE(0.0, 1e3);
  Lbfgs lbfgs(host_objective([=](const std::vector<double>& x, std::vector<double>& g) {
                const double valley = x[1] - x[0] * x[0];
                g = {unit * (2 * (x[0] - 1) - 400 * valley * x[0]), unit * 200 * valley};
                return unit * (offset + (x[0] - 1) * (x[0] - 1) + 100 * valley * valley);
              }),
              {.rtol = 1e-12});
  const auto x = test::on_device(std::vector{-1.2, 1.0}, test::spread(2));
  const auto result = lbfgs.solve(x);
  CHECK((result.converged() && result.cost.evaluations < 70));
  CHECK(test::distance(x, 1) < 1e-9);
  CHECK(std::abs(lbfgs.value() / unit - offset) < 1e-10);
}

TEMPLATE_TEST_CASE("L-BFGS uses a preconditioner", "[ranks]", double, Kokkos::complex<double>) {
  using V = spargo::Vector<TestType>;
  auto host = test::laplacian_1d<TestType>(20);
  for (int i = 0; i < 20; ++i) host(i, i) += std::pow(1.5, i);
  const auto A = test::on_device(host);
  const auto b_host = test::random_vector<TestType>(20);
  const V b = test::on_device(b_host, A.row_layout());
  const auto energy = [&](const V& x, const V& g) {
    A.apply(x, g);
    axpy(-1, b, g);
    return Kokkos::real(dot(x, g) - dot(x, b)) / 2;
  };
  const V x(A.row_layout());
  const auto plain = Lbfgs<TestType>(energy).solve(V(A.row_layout()));
  const auto result = Lbfgs<TestType>(energy, spargo::Jacobi(A)).solve(x);
  CHECK((plain.converged() && result.converged()));
  CHECK(5 * result.iterations < plain.iterations);
  CHECK(test::relative_residual(host, b_host, test::whole(x)) < 1.01e-8);
}

TEST_CASE("L-BFGS backs away from a NaN, and reports what it cannot minimise", "[ranks]") {
  const auto at = [](double value) { return test::on_device(std::vector{value}, test::spread(1)); };
  Lbfgs barrier(host_objective([](const std::vector<double>& x, std::vector<double>& g) {
    g = {10 - 1 / x[0]};
    return 10 * x[0] - std::log(x[0]);
  }));
  const auto x = at(0.9);
  CHECK(barrier.solve(x).converged());
  CHECK(test::distance(x, 0.1) < 1e-8);
  CHECK(barrier.solve(at(-1)).reason == NonlinearReason::not_finite);

  Lbfgs unbounded(
      host_objective([](const std::vector<double>& y, std::vector<double>& g) { return (g[0] = 1) * y[0]; }));
  CHECK(unbounded.solve(x).reason == NonlinearReason::no_descent);
  CHECK(test::distance(x, 0.1) < 1e-8);
}

}  // namespace nonlinear_accelerators_tests
