#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cmath>
#include <optional>
#include <spargo/core/hash.hpp>
#include <spargo/nonlinear/linear_step.hpp>
#include <spargo/nonlinear/mass.hpp>
#include <spargo/nonlinear/problem.hpp>
#include <spargo/nonlinear/progress.hpp>
#include <utility>

namespace spargo {

/// How `Newton` steps and when it stops.
struct NewtonOptions {
  std::optional<double> rtol{};
  double atol = 0;
  int max_iterations = 50;
  std::optional<double> linear_rtol{};
  double loosest_linear_rtol = 0.1;
  bool line_search = true;
  std::optional<double> pseudo_time_step{};
  ReuseOptions reuse{};
  NonlinearMonitor monitor{};

  template <class List>
  void fields(List& list) {
    detail::list_stopping_fields(list, *this);
    list("linear-rtol", linear_rtol, "The tolerance of every linear solve; by default it follows the convergence");
    list("loosest-linear-rtol", loosest_linear_rtol, "The first and largest tolerance, if it follows the convergence");
    list("line-search", line_search, "Whether to shorten steps until the residual falls");
    list("pseudo-time-step", pseudo_time_step, "The first step of pseudo-transient continuation; none by default");
    list("reuse", reuse, "How long a preconditioner is kept");
  }

  void check() const {
    for (const double tolerance : {linear_rtol.value_or(loosest_linear_rtol), loosest_linear_rtol}) {
      if (!(tolerance > 0 && tolerance < 1)) fail("Newton: a linear tolerance is {}, but must be in (0, 1)", tolerance);
    }
    if (!(pseudo_time_step.value_or(1) > 0)) fail("Newton: pseudo_time_step must be positive");
  }
};

namespace detail {

/// y = x, with each entry moved by a few units in its last place.
template <class Scalar, class Device>
SPARGO_LAUNCHER void jitter(const Vector<Scalar, Device>& x, const Vector<Scalar, Device>& y) {
  const Scalar* xs = x.data();
  Scalar* ys = y.data();
  const GlobalIndex first = x.layout().first();
  const auto change = static_cast<RealOf<Scalar>>(8 * epsilon<Scalar>);
  for_each(
      y.context(), "spargo::newton::jitter", y.local_size(),
      KOKKOS_LAMBDA(int i) { ys[i] = xs[i] * (hash64(first + i) % 2 == 0 ? 1 + change : 1 - change); });
}

/// g = g - f, but no entry much larger than that of f: the noise in one row cannot excuse the residual of another.
template <class Scalar, class Device>
SPARGO_LAUNCHER void limited_change(const Vector<Scalar, Device>& f, const Vector<Scalar, Device>& g) {
  const Scalar* fs = f.data();
  Scalar* gs = g.data();
  for_each(
      g.context(), "spargo::newton::noise", g.local_size(), KOKKOS_LAMBDA(int i) {
        const Scalar change = gs[i] - fs[i];
        const Scalar limit = Scalar(10) * fs[i];
        gs[i] = is_finite(change) && magnitude(change) > magnitude(limit) ? limit : change;
      });
}

}  // namespace detail

/// The inexact Newton method, made global by a line search or by pseudo-transient continuation.
///
/// A problem that is given as a variable is referred to, and must outlive the solver; a temporary is kept.
template <NonlinearProblem Problem, SolverSourceFor<JacobianOf<Problem>> SolverSource>
class Newton {
 public:
  using vector_type = VectorOf<Problem>;

  /// `linear_solver` is a function from a Jacobian to a solver, or a solver with `update`.
  Newton(Problem&& problem, SolverSource linear_solver, NewtonOptions options = {})
      : problem_(std::forward<Problem>(problem)),
        options_(std::move(options)),
        linear_(std::move(linear_solver), options_.reuse) {
    options_.check();
  }

  /// Solves F(x) = 0 from the x that is given. If that fails, x is the last iterate that was accepted. Collective.
  [[nodiscard]] NonlinearResult solve(const vector_type& x) {
    const Region region("spargo::newton::solve");
    detail::make_like(x, f_, step_, trial_, trial_f_);
    linear_.policy.begin();
    NonlinearResult result = x.communicator().collectively([&] { return iterate(x); });
    if (!result.converged()) linear_.policy.force_refresh();
    x.context().fence();
    return result;
  }

  /// Has the next Jacobian get a new preconditioner, whatever the policy.
  void force_refresh() { linear_.policy.force_refresh(); }

  /// The problem, whose parameters may be changed between solves.
  Problem& problem() { return problem_; }

 private:
  using Scalar = typename vector_type::scalar_type;
  using Progress = detail::NonlinearProgress<vector_type>;

  static constexpr double sufficient_decrease = 1e-4;
  static constexpr double shortest_step = 1e-10;
  static constexpr double most_pseudo_growth = 10;  ///< of the residual, in one pseudo-time step
  static constexpr double most_pseudo_change = 4;   ///< of the pseudo-time step itself

  NonlinearResult iterate(const vector_type& x) {
    Progress progress("Newton", options_);
    NonlinearResult& result = progress.result;
    progress.start(evaluate(x, f_, result));
    double forcing = options_.linear_rtol.value_or(options_.loosest_linear_rtol);
    shift_ = options_.pseudo_time_step ? 1 / *options_.pseudo_time_step : 0;

    while (!progress.is_over(x)) {
      const double before = result.residual_norm;
      const int linear_before = result.cost.linear_iterations;
      const std::optional<double> linear_residual = linear_.solve(jacobian(x, result.cost), f_, step_, forcing, result);
      if (!linear_residual && !options_.pseudo_time_step) return progress.end(NonlinearReason::linear_solve_failed);

      NonlinearStep step = linear_residual ? try_step(x, 1, result) : NonlinearStep{before, 0};
      const bool has_stalled = linear_residual && !(step.residual_norm < before / 2);
      if (has_stalled && is_at_rounding_level(x, result)) return progress.end(NonlinearReason::rounding_level);
      if (options_.pseudo_time_step) {
        step = adapt_pseudo_time(step, before, linear_residual.value_or(1) <= std::max(forcing, 0.5));
      } else {
        step = backtrack(x, step, *linear_residual, result);
        if (step.length == 0) return progress.end(NonlinearReason::no_descent);
      }

      if (step.length > 0) {
        copy(trial_, x);
        std::swap(f_, trial_f_);
      }
      step.linear_iterations = result.cost.linear_iterations - linear_before;
      progress.record(step);
      if (!options_.linear_rtol) forcing = next_forcing(forcing, step.residual_norm / before, progress);
    }
    return result;
  }

  double evaluate(const vector_type& x, const vector_type& f, NonlinearResult& result) {
    const Region region("spargo::newton::residual");
    problem_.residual(x, f);
    ++result.cost.evaluations;
    return norm(f);
  }

  JacobianOf<Problem> jacobian(const vector_type& x, NonlinearCost& cost) {
    const Region region("spargo::newton::jacobian");
    std::optional<JacobianOf<Problem>> J;
    cost.jacobian_seconds += detail::seconds_of(x.context(), [&] {
      J.emplace(options_.pseudo_time_step ? mass_.shifted_jacobian(problem_, x, shift_) : problem_.jacobian(x));
    });
    ++cost.jacobians;
    return *J;
  }

  NonlinearStep try_step(const vector_type& x, double length, NonlinearResult& result) {
    combine(Scalar(1), x, Scalar(-length), step_, trial_);
    return {evaluate(trial_, trial_f_, result), length};
  }

  /// Shortens the step until it gives a part of the decrease that the linear solve promised. Length 0 if none does.
  NonlinearStep backtrack(const vector_type& x, NonlinearStep step, double linear_residual, NonlinearResult& result) {
    const double slope = 1 - linear_residual;
    while (step.length >= shortest_step) {
      const double t = step.length;
      const double ratio = step.residual_norm / result.residual_norm;
      const bool is_defined = std::isfinite(step.residual_norm);
      if (options_.line_search ? ratio < 1 - sufficient_decrease * slope * t : is_defined) return step;
      const double minimum_of_parabola = slope * t * t / (ratio * ratio - 1 + 2 * slope * t);
      step = try_step(x, is_defined ? std::clamp(minimum_of_parabola, t / 10, t / 2) : t / 2, result);
    }
    return {result.residual_norm, 0};
  }

  /// Switched evolution relaxation: the pseudo-time step grows as the residual falls, and a little more. A step that
  /// has failed is dropped for a shorter one.
  NonlinearStep adapt_pseudo_time(const NonlinearStep& step, double before, bool is_solved) {
    const double ratio = step.residual_norm / before;
    if (is_solved && ratio < most_pseudo_growth) {
      shift_ *= std::max(ratio / 1.1, 1 / most_pseudo_change);
      return step;
    }
    shift_ *= most_pseudo_change;
    force_refresh();
    return {before, 0};
  }

  /// The second forcing term of Eisenstat and Walker, with their safeguard, and no tighter than the target needs.
  [[nodiscard]] double next_forcing(double last, double ratio, const Progress& progress) const {
    const double safeguard = 0.9 * last * last;
    const double forcing = std::max({0.9 * ratio * ratio, safeguard > 0.1 ? safeguard : 0, std::sqrt(epsilon<Scalar>),
                                     0.5 * progress.target() / progress.result.residual_norm});
    return std::min(forcing, options_.loosest_linear_rtol);
  }

  /// Whether the step is tiny and the residual is no larger than its change when x is rounded otherwise. No relative
  /// tolerance can be met from a guess that is already that good, as in time steps near a steady state.
  bool is_at_rounding_level(const vector_type& x, NonlinearResult& result) {
    const double size = norm(x);
    if (!(std::isfinite(size) && norm(step_) <= std::sqrt(epsilon<Scalar>) * size)) return false;
    detail::make_like(x, nearby_, nearby_f_);
    detail::jitter(x, nearby_);
    evaluate(nearby_, nearby_f_, result);
    detail::limited_change(f_, nearby_f_);
    const double noise = norm(nearby_f_);
    return std::isfinite(noise) && result.residual_norm <= noise;
  }

  Problem problem_;
  NewtonOptions options_;
  detail::LinearStep<JacobianOf<Problem>, SolverSource> linear_;
  detail::MassTerms<Problem> mass_;
  double shift_ = 0;  ///< one over the pseudo-time step
  vector_type f_, step_, trial_, trial_f_, nearby_, nearby_f_;
};

template <class Problem, class SolverSource>
Newton(Problem&&, SolverSource, NewtonOptions = {}) -> Newton<Problem, SolverSource>;

}  // namespace spargo
