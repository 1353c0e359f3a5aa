#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <functional>
#include <spargo/core/hash.hpp>
#include <spargo/nonlinear/newton.hpp>
#include <support/instances.hpp>

#include "reaction.hpp"

namespace nonlinear_reuse_tests {

using spargo::Refresh;

/// The iterations for one digit, in a given solve, with a preconditioner of a given age.
using Ageing = std::function<double(int solve, int age)>;

/// The cost of many solves to varying tolerances, where an iteration costs 1.
double simulated_cost(const spargo::ReuseOptions& options, double setup, const Ageing& ageing) {
  spargo::ReusePolicy policy(options);
  double cost = 0;
  for (int solve = 0, age = 0; solve < 3000; ++solve, ++age) {
    if (policy.wants_refresh()) {
      policy.record_setup(setup);
      cost += setup;
      age = 0;
    }
    const int digits = 2 + solve % 3;
    const int iterations = static_cast<int>(digits * ageing(solve, age) * (0.9 + 0.2 * spargo::uniform(1, solve)));
    policy.record_solve(iterations, digits, iterations + 1);
    cost += iterations + 1;
  }
  return cost;
}

TEST_CASE("Automatic reuse costs at most a tenth more than the best fixed interval") {
  const double setup = GENERATE(5, 50, 500);
  const Ageing ageing = GENERATE(Ageing([](int, int) { return 4; }), Ageing([](int, int age) { return 4 + age / 4.0; }),
                                 Ageing([](int, int age) { return 4 + std::sqrt(age); }),
                                 Ageing([](int, int age) { return 4 + age * age / 100.0; }),
                                 Ageing([](int, int age) { return age == 0 ? 1 : 4; }),
                                 Ageing([](int solve, int age) { return solve > 0 && age == solve ? 12 : 4; }));
  double best = simulated_cost({}, setup, ageing);
  for (int interval = 2; interval < 6000; interval += 1 + interval / 5)
    best = std::min(best, simulated_cost({Refresh::interval, interval}, setup, ageing));
  CHECK(simulated_cost({Refresh::automatic}, setup, ageing) <= 1.1 * best);
}

TEST_CASE("Ranks whose clocks disagree decide alike", "[ranks]") {
  const spargo::Communicator world = test::world();
  spargo::ReusePolicy policy({Refresh::automatic});
  int refreshes = 0;
  for (int solve = 0, age = 0; solve < 60; ++solve, ++age) {
    const bool refreshes_now = policy.wants_refresh(world);
    CHECK(refreshes_now == world.any(refreshes_now));
    if (refreshes_now) {
      policy.record_setup(20.0 * (1 + world.rank()));
      ++refreshes;
      age = 0;
    }
    policy.record_solve(5 + age, 1, (6.0 + age) / (1 + world.rank()));
  }
  CHECK((refreshes > 2 && refreshes < 15));
}

TEST_CASE("The automatic solver keeps its preconditioner within a Newton solve", "[ranks]") {
  test::Reaction<> problem(test::Law::cube, 3000, 1, 1);
  problem.makes_new_matrices = GENERATE(false, true);
  const auto automatic = [](const spargo::CrsMatrix<double>& J) { return spargo::Solver(J); };
  const auto x = problem.constant(2);
  const auto result = spargo::Newton(problem, automatic, {.reuse = {Refresh::per_solve}}).solve(x);
  CHECK((result.converged() && result.iterations < 10 && result.cost.setups == 1));
  CHECK(test::cubic_residual(x, 1.0) < 1e-8 * result.initial_norm);
}

}  // namespace nonlinear_reuse_tests
