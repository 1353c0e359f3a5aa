#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <spargo/nonlinear/newton.hpp>
#include <string>
#include <utility>

namespace spargo {

/// A backward differentiation formula.
enum class TimeScheme : std::uint8_t {
  backward_euler,  ///< of first order
  bdf2             ///< of second order, also when the step varies; it starts with one step of backward Euler
};

constexpr auto words(TimeScheme /*unused*/) { return std::array{"backward-euler", "bdf2"}; }

/// The outcome of `TimeStepper::advance`.
struct TimeResult {
  double time = 0;                                             ///< that x has reached
  double last_step = 0;                                        ///< the last that succeeded
  int steps = 0;                                               ///< that succeeded
  int cuts = 0;                                                ///< steps that failed
  NonlinearCost cost{};                                        ///< of both kinds
  NonlinearResult last{.reason = NonlinearReason::converged};  ///< Newton's last solve

  [[nodiscard]] bool converged() const { return last.converged(); }

  /// One readable line.
  [[nodiscard]] std::string message() const {
    return fmt::format("{} time {:g} after {} steps and {} cuts.{}", converged() ? "Reached" : "Stuck at", time, steps,
                       cuts, converged() ? "" : " " + last.message());
  }
};

/// How `TimeStepper` steps.
struct TimeOptions {
  double step = 0;
  TimeScheme scheme = TimeScheme::bdf2;
  double start = 0;
  double shortest_fraction = 1e-6;
  NewtonOptions newton{.max_iterations = 12};
  std::function<void(const TimeResult&)> monitor{};  ///< called on every rank after every step that succeeds

  template <class List>
  void fields(List& list) {
    list("step", step, "The time step, where Newton's method allows it");
    list("scheme", scheme, "The formula");
    list("start", start, "The time of the initial state");
    list("shortest-fraction", shortest_fraction, "No cut makes the step shorter than this part of the given one");
    list("newton", newton, "The solver of each step");
  }

  void check() const {
    if (!(step > 0 && std::isfinite(step))) fail("TimeStepper: step is {}, but must be positive and finite", step);
    if (!std::isfinite(start)) fail("TimeStepper: start is {}, but must be finite", start);
    if (!(shortest_fraction > 0 && shortest_fraction <= 1)) fail("TimeStepper: shortest_fraction must be in (0, 1]");
  }
};

namespace detail {

/// The equations of one implicit step: rate M (x - base) + F(x) = 0.
template <NonlinearProblem Problem>
struct ImplicitStep {
  using vector_type = VectorOf<Problem>;

  Problem problem;
  double rate = 0;
  vector_type base{};
  vector_type change{};
  MassTerms<Problem> terms{};

  void residual(const vector_type& x, const vector_type& f) {
    problem.residual(x, f);
    combine(1, x, -1, base, change);
    terms.add_product(problem, rate, change, f);
  }
  JacobianOf<Problem> jacobian(const vector_type& x, double shift = 0) {
    return terms.shifted_jacobian(problem, x, rate + shift);
  }
};

}  // namespace detail

/// Integrates M x' + F(x) = 0 implicitly. A step on which Newton's method fails is halved and tried again, and later
/// steps grow back. The error is not estimated. A problem that depends on time has a member `set_time(t)`.
///
/// A problem that is given as a variable is referred to, and must outlive the stepper; a temporary is kept.
template <NonlinearProblem Problem, SolverSourceFor<JacobianOf<Problem>> SolverSource>
class TimeStepper {
 public:
  using vector_type = VectorOf<Problem>;

  /// `linear_solver` is as for `Newton`.
  TimeStepper(Problem&& problem, SolverSource linear_solver, TimeOptions options)
      : options_(std::move(options)),
        newton_(Step{std::forward<Problem>(problem)}, std::move(linear_solver), options_.newton) {
    options_.check();
    restart(options_.start);
  }

  /// Takes x from `time()` to exactly `end`. If that fails, x is the state at the time that was reached. Collective.
  [[nodiscard]] TimeResult advance(const vector_type& x, double end) {
    if (!(end >= time_ && std::isfinite(end))) fail("TimeStepper: cannot advance from time {} to {}", time_, end);
    if (last_step_ > 0) require_layout(x.layout(), previous_.layout(), "x");
    detail::make_like(x, previous_, next_, newton_.problem().base, newton_.problem().change);
    TimeResult result = x.communicator().collectively([&] { return march(x, end); });
    x.context().fence();
    return result;
  }

  /// Forgets the earlier states. Call it when x or the equations have jumped.
  void restart(double time) {
    time_ = time;
    last_step_ = 0;
    longest_step_ = options_.step;
    newton_.force_refresh();
  }

  /// That of the last state.
  [[nodiscard]] double time() const { return time_; }

 private:
  using Step = detail::ImplicitStep<Problem>;
  using Real = RealOf<typename vector_type::scalar_type>;

  static constexpr double regrowth = 1.25;        ///< of a step that was cut
  static constexpr double largest_ratio = 2;      ///< of two steps in a row; BDF2 is stable below 1 + sqrt(2)
  static constexpr double most_rate_drift = 1.3;  ///< under one preconditioner

  TimeResult march(const vector_type& x, double end) {
    TimeResult result{.time = time_};
    while (time_ < end) {
      // Equal steps to the end leave no sliver, from which BDF2 could only grow back slowly.
      const double steps_left = std::ceil((end - time_) / longest_step_ * (1 - 1e-10));
      const double step = (end - time_) / steps_left;
      const double next_time = steps_left > 1 ? time_ + step : end;
      if (next_time == time_) fail("TimeStepper: a step of {} is lost in rounding at time {}", step, time_);

      result.last = try_step(x, step, next_time, result.converged());
      result.cost += result.last.cost;
      if (result.converged()) {
        accept(x, step, next_time, result);
      } else {
        if (step / 2 < options_.shortest_fraction * options_.step) break;
        longest_step_ = step / 2;
        ++result.cuts;
      }
    }
    return result;
  }

  /// Solves for the next state, from a linear extrapolation if that is trusted and from x otherwise.
  NonlinearResult try_step(const vector_type& x, double step, double next_time, bool extrapolates) {
    const double ratio = last_step_ > 0 ? step / last_step_ : 0;
    const double w = options_.scheme == TimeScheme::bdf2 ? ratio : 0;
    Step& equations = newton_.problem();
    equations.rate = (1 + 2 * w) / (1 + w) / step;
    extrapolate(x, w * w / (1 + 2 * w), equations.base);
    extrapolate(x, extrapolates ? ratio : 0, next_);
    if constexpr (requires { equations.problem.set_time(next_time); }) equations.problem.set_time(next_time);

    if (std::max(equations.rate, setup_rate_) > most_rate_drift * std::min(equations.rate, setup_rate_))
      newton_.force_refresh();
    NonlinearResult result = newton_.solve(next_);
    if (result.cost.setups > 0) setup_rate_ = equations.rate;
    return result;
  }

  /// y = x + a (x - previous).
  void extrapolate(const vector_type& x, double a, const vector_type& y) const {
    const auto whole = static_cast<Real>(1 + a);
    combine(whole, x, 1 - whole, previous_, y);
  }

  void accept(const vector_type& x, double step, double next_time, TimeResult& result) {
    copy(x, previous_);
    copy(next_, x);
    result.time = time_ = next_time;
    result.last_step = last_step_ = step;
    longest_step_ = std::min({options_.step, regrowth * longest_step_, largest_ratio * step});
    ++result.steps;
    if (options_.monitor) options_.monitor(result);
  }

  TimeOptions options_;
  Newton<Step, SolverSource> newton_;
  double time_ = 0;
  double last_step_ = 0;  ///< 0 if there is no previous state
  double longest_step_ = 0;
  double setup_rate_ = 0;
  vector_type previous_, next_;
};

template <class Problem, class SolverSource>
TimeStepper(Problem&&, SolverSource, TimeOptions) -> TimeStepper<Problem, SolverSource>;

}  // namespace spargo
