#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <optional>
#include <spargo/core/region.hpp>
#include <spargo/krylov/operator.hpp>
#include <spargo/nonlinear/history.hpp>
#include <spargo/nonlinear/progress.hpp>
#include <utility>
#include <vector>

namespace spargo {

/// What `Lbfgs` remembers and when it stops. Its residual is the gradient.
struct LbfgsOptions {
  std::optional<double> rtol{};
  double atol = 0;
  int max_iterations = 1000;
  int depth = 8;
  NonlinearMonitor monitor{};

  template <class List>
  void fields(List& list) {
    detail::list_stopping_fields(list, *this);
    list("depth", depth, "The steps that are remembered");
  }

  void check() const {
    if (depth < 1) fail("Lbfgs: depth is {}, but must be at least 1", depth);
  }
};

/// Minimises a smooth real function by the limited-memory BFGS method. A complex unknown counts as two real ones.
template <ScalarType Scalar = double, DeviceType Device = DefaultDevice>
class Lbfgs {
 public:
  using vector_type = Vector<Scalar, Device>;
  using Objective = std::function<double(const vector_type&, const vector_type&)>;

  /// `objective(x, g)` overwrites g with the gradient and returns the value, which is the same on all ranks.
  explicit Lbfgs(Objective objective, LbfgsOptions options = {})
      : objective_(std::move(objective)), options_(std::move(options)) {
    options_.check();
  }

  /// The same, starting from a positive definite approximation of the inverse Hessian.
  template <PreconditionerFor<vector_type> Preconditioner>
  Lbfgs(Objective objective, Preconditioner M, LbfgsOptions options = {})
      : Lbfgs(std::move(objective), std::move(options)) {
    preconditioner_ = [M](const vector_type& r, const vector_type& z) mutable { precondition(M, r, z); };
  }

  /// Descends from the x that is given. If that fails, x is the last iterate that was accepted. Collective.
  [[nodiscard]] NonlinearResult solve(const vector_type& x) {
    const Region region("spargo::lbfgs::solve");
    detail::make_like(x, gradient_, step_, trial_, trial_gradient_);
    history_.clear(x);
    NonlinearResult result = x.communicator().collectively([&] { return iterate(x); });
    x.context().fence();
    return result;
  }

  /// The objective at the x that the last solve returned.
  [[nodiscard]] double value() const { return value_; }

 private:
  static constexpr double sufficient_decrease = 1e-4;
  static constexpr double sufficient_flattening = 0.9;

  NonlinearResult iterate(const vector_type& x) {
    detail::NonlinearProgress<vector_type> progress("L-BFGS", options_);
    NonlinearResult& result = progress.result;
    value_ = objective_(x, gradient_);
    ++result.cost.evaluations;
    progress.start(std::isfinite(value_) ? norm(gradient_) : std::numeric_limits<double>::quiet_NaN());
    while (!progress.is_over(x)) {
      if (history_.size() == 0) scaling_ = 1 / result.residual_norm;
      apply_inverse_hessian();
      if (const std::optional<double> length = search_line(x, result.cost)) {
        remember_step(*length);
        copy(trial_, x);
        std::swap(gradient_, trial_gradient_);
        progress.record({norm(gradient_), *length});
      } else if (history_.size() > 0) {
        history_.clear(x);
      } else {
        return progress.end(NonlinearReason::no_descent);
      }
    }
    return result;
  }

  /// step = H gradient by the two-loop recursion, with the loops run on inner products. The pairs are (s, y).
  void apply_inverse_hessian() {
    const int m = history_.size();
    const auto sy = [this](int i, int j) { return Kokkos::real(history_.product(i, j)); };
    auto alpha = dots(history_.us(), gradient_);
    for (int i = m - 1; i >= 0; --i) {
      for (int j = i + 1; j < m; ++j) alpha[i] -= alpha[j] * sy(i, j);
      alpha[i] = Kokkos::real(alpha[i]) / sy(i, i);
    }
    copy(gradient_, trial_);
    add_combination(-1, history_.vs(), alpha, trial_);
    preconditioner_ ? preconditioner_(trial_, step_) : scale(scaling_, trial_, step_);
    auto weight = dots(history_.vs(), step_);
    for (int i = 0; i < m; ++i) {
      for (int j = 0; j < i; ++j) weight[i] += weight[j] * sy(j, i);
      weight[i] = alpha[i] - Kokkos::real(weight[i]) / sy(i, i);
    }
    add_combination(1, history_.us(), weight, step_);
  }

  /// Finds a t at which x - t step meets the Wolfe conditions, and leaves that point in the trial vectors. Where
  /// rounding hides the decrease of the value, the slope vouches for it, as Hager and Zhang propose.
  std::optional<double> search_line(const vector_type& x, NonlinearCost& cost) {
    const double descent = Kokkos::real(dot(gradient_, step_));
    const double blur = std::sqrt(epsilon<Scalar>) * std::abs(value_);
    double too_short = 0;
    double too_long = std::numeric_limits<double>::infinity();
    double t = 1;
    for (int trials = 0; trials < 100 && descent > 0; ++trials) {
      combine(1, x, static_cast<RealOf<Scalar>>(-t), step_, trial_);
      const double value = objective_(trial_, trial_gradient_);
      ++cost.evaluations;
      const double rise = value - value_;
      const double descent_left = Kokkos::real(dot(trial_gradient_, step_)) / descent;
      const bool is_defined = std::isfinite(rise) && std::isfinite(descent_left);
      const bool has_fallen = is_defined && (rise <= -sufficient_decrease * t * descent ||
                                             (rise <= blur && descent_left >= 2 * sufficient_decrease - 1));
      if (has_fallen && descent_left <= sufficient_flattening) {
        value_ = value;
        return t;
      }
      (has_fallen ? too_short : too_long) = t;
      if (too_short == 0 && is_defined) {
        t = std::clamp(t * t * descent / (2 * (rise + t * descent)), t / 10, t / 2);  // the minimum of a parabola
      } else {
        t = std::isfinite(too_long) ? (too_short + too_long) / 2 : 4 * t;
      }
    }
    return std::nullopt;
  }

  /// Keeps s and y, scaled alike so that y has norm 1. Overwrites the gradient and the step.
  void remember_step(double length) {
    axpby(1, trial_gradient_, -1, gradient_);
    scale(-length, step_, step_);
    history_.push(1 / norm(gradient_), step_, gradient_, gradient_, options_.depth);
    scaling_ = Kokkos::real(history_.product(history_.size() - 1, history_.size() - 1));
  }

  Objective objective_;
  std::function<void(const vector_type&, const vector_type&)> preconditioner_;
  LbfgsOptions options_;
  detail::History<vector_type> history_;
  double value_ = 0;
  double scaling_ = 1;  ///< stands for the inverse Hessian if there is no preconditioner
  vector_type gradient_, step_, trial_, trial_gradient_;
};

/// A lambda is taken to work on `Vector<double>`.
template <class Objective>
Lbfgs(Objective, LbfgsOptions = {}) -> Lbfgs<>;
template <class Objective, class Preconditioner>
Lbfgs(Objective, Preconditioner, LbfgsOptions = {}) -> Lbfgs<>;

}  // namespace spargo
