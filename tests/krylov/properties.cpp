#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <string>
#include <support/awkward.hpp>
#include <support/instances.hpp>
#include <support/solving.hpp>
#include <vector>

#include "compositions.hpp"

namespace krylov_properties_tests {

// What holds for any system, tried on seeded random ones with every Krylov method and with `solve`.

using namespace spargo;
using namespace test;

constexpr int random_order = 18;

struct Examinee {
  std::string name;
  bool needs_symmetry;
  std::function<SolveResult(const CrsMatrix<double>&, const Vector<double>&, const Vector<double>&)> solver;
};

std::vector<Examinee> examinees(const std::vector<Helper>& helpers, double rtol, int max_iterations) {
  std::vector<Examinee> all;
  for (Composed composed : compositions(helpers)) {
    composed.options = {.rtol = rtol, .max_iterations = max_iterations};
    all.push_back({words_for(composed), composed.method.needs_symmetry(), composed});
  }
  all.push_back({"solve", false, [=](const auto& A, const auto& b, const auto& x) {
                   return solve(A, b, x, {.rtol = rtol, .max_iterations = max_iterations});
                 }});
  return all;
}

/// The Laplacian of a ring with random chords, whose weights span `decades`. Constants are its null space.
HostMatrix<> random_ring(int seed, double decades) {
  HostMatrix<> A(random_order);
  for (int k = 0; k < 3 * random_order / 2; ++k) {
    const int i = k % random_order;
    const int j = (i + 1 + (k == i ? 0 : static_cast<int>(uniform(seed, k) * (random_order - 1)))) % random_order;
    const double weight = std::pow(10.0, -decades * uniform(seed + 100, k));
    A(i, j) = A(j, i) -= weight;
    A(i, i) += weight;
    A(j, j) += weight;
  }
  return A;
}

/// Multiplies each entry off the diagonal by a random factor within `amount` of 1.
HostMatrix<> skewed_at_random(HostMatrix<> A, int seed, double amount) {
  for (int i = 0; i < random_order; ++i) {
    for (auto& [j, value] : A.rows[i]) value *= i == j ? 1 : 1 + amount * random_number(seed, i * random_order + j);
  }
  return A;
}

/// diag(left) A diag(right).
HostMatrix<> scaled_on_both_sides(const std::vector<double>& left, HostMatrix<> A, const std::vector<double>& right) {
  for (int i = 0; i < random_order; ++i) {
    for (auto& [j, value] : A.rows[i]) value *= left[i] * right[j];
  }
  return A;
}

/// Within `decades` of 1.
std::vector<double> random_factors(int seed, double decades) {
  std::vector<double> factors = random_vector(random_order, seed);
  for (double& factor : factors) factor = std::pow(10.0, decades * factor);
  return factors;
}

struct RandomSystem {
  std::string kind;
  HostMatrix<> A;
  std::vector<double> b;
  bool has_solution = true;
};

std::vector<RandomSystem> random_systems(int seed) {
  const HostMatrix<> even = random_ring(seed, 1);
  const std::vector<double> b = random_vector(random_order, seed);
  const std::vector<double> mild = random_factors(seed, 1);
  const HostMatrix<> singular = scaled_on_both_sides(mild, even, mild);  // whose null vector is not constant
  const HostMatrix<> skew = skewed_at_random(even, seed, 3);
  HostMatrix<> repeated = skew;
  repeated.rows[1] = repeated.rows[0];
  return {{"well conditioned", shifted(even, 0.5), b},
          {"badly conditioned", shifted(random_ring(seed, 12), 1e-12), b},
          {"nearly singular", shifted(even, 1e-9), b},
          {"indefinite", shifted(even, -0.7), b},
          {"singular", singular, singular * b},
          {"inconsistent", singular, mild, false},
          {"nonsymmetric", skew, b},
          {"badly scaled", scaled_on_both_sides(random_factors(seed + 1, 6), skew, random_factors(seed + 2, 3)), b},
          {"with a repeated row", repeated, b, false}};
}

/// By how much two evaluations of the relative residual of x may differ.
double rounding_allowance(const RandomSystem& system, const std::vector<double>& x) {
  double terms = 0;
  double b_norm = 0;
  for (int i = 0; i < random_order; ++i) {
    double row = std::abs(system.b[i]);
    for (const auto& [j, value] : system.A.rows[i]) row += std::abs(value * x[j]);
    terms = std::hypot(terms, row);
    b_norm = std::hypot(b_norm, system.b[i]);
  }
  return 4 * epsilon<double> * terms / b_norm;
}

TEST_CASE("No solver claims a residual that it has not reached") {
  int successes = 0;
  int failures = 0;
  for (const int seed : {1, 2, 3}) {
    const double rtol = std::pow(1e-4, seed);
    for (const RandomSystem& system : random_systems(seed)) {
      for (const Examinee& examinee : examinees({Helper::none, Helper::jacobi}, rtol, 60)) {
        const auto [result, x] = solved(system.A, system.b, examinee.solver);
        INFO(examinee.name << ", " << system.kind << ", seed " << seed << ": " << result.message());
        const double truth = relative_residual(system.A, system.b, x);
        const double allowance = rounding_allowance(system, x);
        CHECK(std::abs(result.relative_residual - truth) <= allowance);
        if (result.converged()) CHECK((system.has_solution && truth <= rtol + allowance));
        if (result.reason != Reason::iteration_limit) CHECK(truth <= 1 + allowance);
        ++(result.converged() ? successes : failures);
      }
    }
  }
  CHECK(std::min(successes, failures) > 150);
}

TEST_CASE("Permuting or scaling a system permutes or scales its answer", "[ranks]") {
  for (const int seed : {1, 2}) {
    std::vector<int> place(random_order);
    std::iota(place.begin(), place.end(), 0);
    std::ranges::sort(place, {}, [&](int i) { return uniform(seed, i); });
    const std::vector<double> b = random_vector(random_order, seed);
    for (const Examinee& examinee : examinees({Helper::jacobi}, 1e-12, 500)) {
      INFO(examinee.name << ", seed " << seed);
      const bool is_symmetric = examinee.needs_symmetry || seed == 1;
      const HostMatrix<> A = skewed_at_random(shifted(random_ring(seed, 1), 1), seed, is_symmetric ? 0 : 0.4);
      const std::vector<double> right = random_factors(seed, 2);
      const std::vector<double> left = is_symmetric ? right : random_factors(seed + 1, 2);
      HostMatrix<> permuted(random_order);
      std::vector<double> permuted_b(random_order);
      std::vector<double> scaled_b(random_order);
      for (int i = 0; i < random_order; ++i) {
        for (const auto& [j, value] : A.rows[i]) permuted(place[i], place[j]) = value;
        permuted_b[place[i]] = b[i];
        scaled_b[i] = left[i] * b[i];
      }

      const auto plain = solved(A, b, examinee.solver);
      const auto moved = solved(permuted, permuted_b, examinee.solver);
      auto scaled = solved(scaled_on_both_sides(left, A, right), scaled_b, examinee.solver);
      CHECK((plain.result.converged() && moved.result.converged() && scaled.result.converged()));
      CHECK(std::abs(moved.result.iterations - plain.result.iterations) <= 1);
      std::vector<double> moved_back(random_order);
      for (int i = 0; i < random_order; ++i) {
        moved_back[i] = moved.x[place[i]];
        scaled.x[i] *= right[i];
      }
      CHECK(relative_residual(A, b, plain.x) < 1.01e-12);
      CHECK(relative_error(moved_back, plain.x) < 1e-10);
      CHECK(relative_error(scaled.x, plain.x) < 1e-7);
    }
  }
}

}  // namespace krylov_properties_tests
