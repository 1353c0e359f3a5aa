#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <spargo/core/region.hpp>
#include <spargo/nonlinear/history.hpp>
#include <spargo/nonlinear/progress.hpp>
#include <utility>
#include <vector>

namespace spargo {

/// How `Anderson` mixes and when it stops. Its residual is G(x) - x.
struct AndersonOptions {
  std::optional<double> rtol{};
  double atol = 0;
  int max_iterations = 1000;
  int depth = 8;
  double damping = 1;
  NonlinearMonitor monitor{};

  template <class List>
  void fields(List& list) {
    detail::list_stopping_fields(list, *this);
    list("depth", depth, "The earlier iterates that are mixed in; 0 is the plain iteration");
    list("damping", damping, "The multiple of G(x) - x that a plain step adds to x");
  }

  void check() const {
    if (depth < 0) fail("Anderson: depth is {}, but must not be negative", depth);
    if (!(damping > 0)) fail("Anderson: damping is {}, but must be positive", damping);
  }
};

/// Anderson's acceleration of the fixed-point iteration x = G(x).
template <ScalarType Scalar = double, DeviceType Device = DefaultDevice>
class Anderson {
 public:
  using vector_type = Vector<Scalar, Device>;
  using Map = std::function<void(const vector_type&, const vector_type&)>;

  /// `map(x, g)` overwrites g with G(x), and has a NaN or an infinity where G is undefined.
  explicit Anderson(Map map, AndersonOptions options = {}) : map_(std::move(map)), options_(std::move(options)) {
    options_.check();
  }

  /// Iterates from the x that is given. If that fails, x is the last iterate at which G was defined. Collective.
  [[nodiscard]] NonlinearResult solve(const vector_type& x) {
    const Region region("spargo::anderson::solve");
    detail::make_like(x, f_, step_, trial_, trial_f_);
    history_.clear(x);
    NonlinearResult result = x.communicator().collectively([&] { return iterate(x); });
    x.context().fence();
    return result;
  }

 private:
  using Value = DoubleOf<Scalar>;

  NonlinearResult iterate(const vector_type& x) {
    detail::NonlinearProgress<vector_type> progress("Anderson", options_);
    progress.start(evaluate(x, f_, progress.result));
    const double guess_size = norm(x);
    while (!progress.is_over(x)) {
      scale(options_.damping, f_, step_);
      add_combination(-1, history_.vs(), mixing_weights(), step_);
      NonlinearStep step = try_step(x, 1, progress.result);
      for (double length = 1; !std::isfinite(step.residual_norm); length /= 2) {
        if (length < 1e-10) return progress.end(NonlinearReason::not_finite);
        history_.clear(x);
        scale(options_.damping * length, f_, step_);
        step = try_step(x, length, progress.result);
      }
      remember_step();
      copy(trial_, x);
      std::swap(f_, trial_f_);
      progress.record(step);
    }
    // Far enough out, rounding makes G(x) equal to x whether or not there is a fixed point.
    const double added_noise = epsilon<Scalar> * (norm(x) - guess_size);
    const bool has_run_away = 100 * added_noise > progress.result.initial_norm;
    return has_run_away ? progress.end(NonlinearReason::diverged) : progress.result;
  }

  double evaluate(const vector_type& x, const vector_type& f, NonlinearResult& result) {
    map_(x, f);
    ++result.cost.evaluations;
    axpy(-1, x, f);
    return norm(f);
  }

  NonlinearStep try_step(const vector_type& x, double length, NonlinearResult& result) {
    combine(1, x, 1, step_, trial_);
    return {evaluate(trial_, trial_f_, result), length};
  }

  /// Keeps the change of the residual, scaled to norm 1, with the change of the plain iterate. Overwrites f.
  void remember_step() {
    if (options_.depth == 0) return;
    axpby(1, trial_f_, -1, f_);
    axpy(static_cast<RealOf<Scalar>>(options_.damping), f_, step_);
    const double a = 1 / norm(f_);
    if (std::isfinite(a)) history_.push(a, f_, step_, f_, options_.depth);
  }

  /// The weights of the residual changes that come closest to f, by a Cholesky factorisation of their products that
  /// runs from the newest to the oldest. One that newer ones nearly span gets no weight.
  [[nodiscard]] std::vector<Value> mixing_weights() const {
    const int m = history_.size();
    std::vector<Value> weights = dots(history_.us(), f_);
    std::vector<std::vector<Value>> U(m, std::vector<Value>(m));  // the products are U U'
    for (int j = m - 1; j >= 0; --j) {
      for (int i = 0; i <= j; ++i) {
        U[i][j] = history_.product(i, j);
        for (int k = j + 1; k < m; ++k) U[i][j] -= U[i][k] * conjugate(U[j][k]);
      }
      const double pivot = Kokkos::real(U[j][j]);
      const double inverse = pivot > std::pow(epsilon<Scalar>, 0.75) ? 1 / std::sqrt(pivot) : 0;
      weights[j] *= inverse;
      for (int i = 0; i < j; ++i) weights[i] -= (U[i][j] *= inverse) * weights[j];
      U[j][j] = inverse;
    }
    for (int j = 0; j < m; ++j) {
      for (int i = 0; i < j; ++i) weights[j] -= conjugate(U[i][j]) * weights[i];
      weights[j] *= U[j][j];
    }
    return weights;
  }

  Map map_;
  AndersonOptions options_;
  detail::History<vector_type> history_;
  vector_type f_, step_, trial_, trial_f_;
};

/// A lambda is taken to work on `Vector<double>`.
template <class Map>
Anderson(Map, AndersonOptions = {}) -> Anderson<>;

}  // namespace spargo
