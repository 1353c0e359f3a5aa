#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <cstdint>
#include <spargo/nonlinear/time_stepper.hpp>
#include <support/allocations.hpp>
#include <vector>

#include "reaction.hpp"

namespace nonlinear_time_stepper_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::TimeScheme;
using spargo::TimeStepper;
using test::cubic_residual;
using test::JacobiGmres;
using test::Law;
using test::Reaction;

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

TEST_CASE("An error between time steps on one rank reaches all", "[ranks]") {
  Reaction<> problem(Law::cube, 10, 1, 3);
  const auto save = [](const spargo::TimeResult& /*result*/) {
    if (test::world().rank() == 0) spargo::fail("the disk is full");
  };
  CHECK_THROWS_WITH(TimeStepper(problem, JacobiGmres(), {.step = 1, .monitor = save}).advance(problem.constant(1), 3),
                    ContainsSubstring("the disk is full"));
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

}  // namespace nonlinear_time_stepper_tests
