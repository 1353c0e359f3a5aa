#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <optional>
#include <spargo/core/region.hpp>
#include <spargo/krylov/operator.hpp>
#include <spargo/krylov/result.hpp>
#include <spargo/nonlinear/progress.hpp>
#include <spargo/nonlinear/reuse.hpp>
#include <type_traits>
#include <utility>

namespace spargo {

/// Anything whose `solve(b, x)` returns a `SolveResult`.
template <class Solver, class Vector>
concept SolverFor = requires(Solver& solver, const Vector& x) {
  { solver.solve(x, x) } -> std::convertible_to<SolveResult>;
};

/// A function from an operator to a solver for it, or a solver that takes one through `update`.
template <class Source, class Op>
concept SolverSourceFor = SolverFor < std::invoke_result_t<Source&, const Op&>,
typename Op::vector_type > ||
    (SolverFor<Source, typename Op::vector_type> && requires(Source & solver, const Op& A) { solver.update(A); });

namespace detail {

template <class Source, class Op>
auto make_solver(Source& source, const Op& A) {
  if constexpr (std::invocable<Source&, const Op&>) {
    return source(A);
  } else {
    source.update(A);
    return source;
  }
}

/// Solves the linear systems of a Newton iteration, and keeps the preconditioner for as long as the policy says.
template <Operator Op, SolverSourceFor<Op> Source>
class LinearStep {
  using V = typename Op::vector_type;

 public:
  using Solver = decltype(make_solver(std::declval<Source&>(), std::declval<const Op&>()));

  LinearStep(Source source, const ReuseOptions& reuse) : policy(reuse), source_(std::move(source)) {}

  /// Solves J s = f to `rtol`, or as far as the solver gets. Returns the relative residual, or nothing if s is no
  /// better than zero; then the result has the cause. Collective.
  std::optional<double> solve(const Op& J, const V& f, const V& s, double rtol, NonlinearResult& result) {
    std::optional<SolveResult> linear;
    if (can_lag && solver_ && !policy.wants_refresh(f.communicator())) linear = attempt(J, f, s, rtol, false, result);
    if (!linear || !linear->converged()) linear = attempt(J, f, s, rtol, true, result);
    if (!linear) return std::nullopt;
    if (!linear->converged()) solver_.reset();  // what an update keeps, such as aggregates, may be at fault too
    const bool is_progress = linear->relative_residual < 1;
    result.cause = is_progress ? "" : linear->message();
    return is_progress ? std::optional(linear->relative_residual) : std::nullopt;
  }

  ReusePolicy policy;

 private:
  /// A solver that cannot take a new operator alone would solve with the old one.
  static constexpr bool can_lag = requires(Solver & solver, const Op& J) { solver.update_operator(J); };
  static constexpr bool is_iterative = requires(Solver & solver) {
    solver.options().rtol = 0.1;
    solver.options().max_iterations = 1;
  };

  /// An update does not reach a preconditioner that has none, such as a lambda; a function can make that anew.
  static constexpr bool updates_all_parts = !std::invocable<Source&, const Op&> || !requires(Solver & solver) {
    solver.preconditioner();
  }
  || requires(Solver& solver, const Op& J) { solver.preconditioner().update(J); }
  || requires(Solver& solver) {
    { solver.preconditioner() } -> std::same_as<Identity&>;
  };

  /// Solvers throw for a singular matrix or a NaN, which a nonlinear iteration may meet through no fault of the user.
  std::optional<SolveResult> attempt(const Op& J, const V& f, const V& s, double rtol, bool refreshes,
                                     NonlinearResult& result) {
    std::optional<SolveResult> linear;
    double setup = 0;
    double solving = 0;
    try {
      f.communicator().collectively([&] {
        setup = seconds_of(J.context(), [&] { refreshes ? set_up(J) : lag(J); });
        solving = seconds_of(J.context(), [&] { linear = iterate(f, s, rtol, refreshes); });
      });
    } catch (const Error& error) {
      result.cause = error.what();
      solver_.reset();
      return std::nullopt;
    }
    if (refreshes) {
      setup += linear->setup_seconds;  // of a solver that sets up when it first solves
      solving -= linear->setup_seconds;
      fresh_iterations_ = linear->iterations;
      policy.record_setup(setup);
    }
    policy.record_solve(linear->iterations, -std::log10(rtol), solving);
    result.cost += {.setups = refreshes ? 1 : 0,
                    .linear_iterations = linear->iterations,
                    .setup_seconds = setup,
                    .linear_seconds = solving};
    return linear;
  }

  void set_up(const Op& J) {
    const Region region("spargo::newton::set_up");
    if constexpr (requires { solver_->update(J); } && updates_all_parts) {
      if (solver_) return static_cast<void>(solver_->update(J));
    }
    solver_.reset();  // before its successor takes memory
    solver_.emplace(make_solver(source_, J));
  }

  void lag([[maybe_unused]] const Op& J) {
    if constexpr (can_lag) solver_->update_operator(J);
  }

  /// An old preconditioner is given up long before the solver's own limit.
  SolveResult iterate(const V& f, const V& s, [[maybe_unused]] double rtol, [[maybe_unused]] bool is_fresh) {
    if constexpr (is_iterative) {
      auto& options = solver_->options();
      if (!own_limit_) own_limit_ = options.max_iterations;
      const auto patience = static_cast<int>(std::min<double>(*own_limit_, 100 + 10.0 * fresh_iterations_));
      options.rtol = rtol;
      options.max_iterations = is_fresh ? *own_limit_ : patience;
    }
    fill(s, 0);
    return solver_->solve(f, s);
  }

  Source source_;
  std::optional<Solver> solver_;
  std::optional<int> own_limit_;
  int fresh_iterations_ = 0;
};

}  // namespace detail
}  // namespace spargo
