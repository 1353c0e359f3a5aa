#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace spargo {

/// Why a nonlinear solve ended.
enum class NonlinearReason : std::uint8_t {
  converged,       ///< the residual meets the tolerance
  rounding_level,  ///< it does not, but is no larger than what rounding x makes of it
  iteration_limit,
  not_finite,
  no_descent,
  diverged,
  linear_solve_failed
};

constexpr std::string_view to_string(NonlinearReason reason) {
  switch (reason) {
    case NonlinearReason::converged: return "converged";
    case NonlinearReason::rounding_level: return "converged to rounding error";
    case NonlinearReason::iteration_limit: return "iteration limit";
    case NonlinearReason::not_finite: return "NaN or infinity";
    case NonlinearReason::no_descent: return "no descent";
    case NonlinearReason::diverged: return "diverged";
    case NonlinearReason::linear_solve_failed: return "linear solve failed";
  }
  return {};
}

/// What the user can do about it.
constexpr std::string_view advice(NonlinearReason reason) {
  switch (reason) {
    case NonlinearReason::iteration_limit: return "Allow more iterations or start from a better guess.";
    case NonlinearReason::not_finite: return "Start where the function is defined.";
    case NonlinearReason::no_descent: return "Check the derivatives and the tolerance, or start from a better guess.";
    case NonlinearReason::diverged: return "Check that there is a solution, or start from a better guess.";
    default: return "";
  }
}

/// One iteration of a nonlinear method.
struct NonlinearStep {
  double residual_norm = 0;  ///< after the step
  double length = 1;         ///< the multiple of the proposed step that was taken
  int linear_iterations = 0;
};

/// What a nonlinear solve has cost on this rank.
struct NonlinearCost {
  int evaluations = 0;  ///< of the user's function
  int jacobians = 0;
  int setups = 0;  ///< of the preconditioner
  int linear_iterations = 0;
  double jacobian_seconds = 0;
  double setup_seconds = 0;
  double linear_seconds = 0;

  void operator+=(const NonlinearCost& other) {
    evaluations += other.evaluations;
    jacobians += other.jacobians;
    setups += other.setups;
    linear_iterations += other.linear_iterations;
    jacobian_seconds += other.jacobian_seconds;
    setup_seconds += other.setup_seconds;
    linear_seconds += other.linear_seconds;
  }
};

/// The outcome of `Newton`, `Anderson` or `Lbfgs`.
struct NonlinearResult {
  NonlinearReason reason = NonlinearReason::iteration_limit;
  int iterations = 0;
  double initial_norm = 0;   ///< of the residual at the guess
  double residual_norm = 0;  ///< at the x that is returned
  std::vector<NonlinearStep> steps{};
  NonlinearCost cost{};
  std::string_view method{};
  std::string cause{};  ///< the words of a linear solver that failed

  [[nodiscard]] bool converged() const {
    return reason == NonlinearReason::converged || reason == NonlinearReason::rounding_level;
  }
  [[nodiscard]] double relative_residual() const { return initial_norm == 0 ? 0 : residual_norm / initial_norm; }

  /// One readable line.
  [[nodiscard]] std::string message() const {
    return fmt::format("{}: {} after {} iteration{}, relative residual {:.2e}.{}{}{}", method, to_string(reason),
                       iterations, iterations == 1 ? "" : "s", relative_residual(), converged() ? "" : " ",
                       advice(reason), cause);
  }
};

/// Called on every rank after every iteration, with the result so far.
using NonlinearMonitor = std::function<void(const NonlinearResult&)>;

}  // namespace spargo
