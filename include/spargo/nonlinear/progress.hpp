#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cmath>
#include <spargo/dense/vector.hpp>
#include <spargo/krylov/options.hpp>
#include <spargo/nonlinear/result.hpp>
#include <string_view>

namespace spargo::detail {

/// The fields that the options of all nonlinear methods have.
template <class List, class Options>
void list_stopping_fields(List& list, Options& options) {
  list("rtol", options.rtol, "Of the first residual; 1e-8, or 1e-4 in single precision");
  list("atol", options.atol, "A residual norm that is small enough whatever the first is");
  list("max-iterations", options.max_iterations, "The most steps");
}

/// Keeps the record of one nonlinear solve and says when it is over. Every comparison is false for a NaN.
template <class V>
class NonlinearProgress {
 public:
  template <class Options>
  NonlinearProgress(std::string_view method, const Options& options)
      : result{.method = method},
        stopping_{.rtol = options.rtol, .atol = options.atol, .max_iterations = options.max_iterations},
        monitor_(options.monitor) {
    stopping_.check();
  }

  void start(double residual_norm) { result.initial_norm = result.residual_norm = residual_norm; }

  /// The residual norm to reach.
  [[nodiscard]] double target() const {
    return std::max(stopping_.tolerance<typename V::scalar_type>() * result.initial_norm, stopping_.atol);
  }

  void record(const NonlinearStep& step) {
    ++result.iterations;
    result.residual_norm = step.residual_norm;
    result.steps.push_back(step);
    if (monitor_) monitor_(result);
  }

  /// If so, the result has the reason. Collective.
  [[nodiscard]] bool is_over(const V& x) {
    const bool is_met = result.residual_norm <= target();
    if (!std::isfinite(result.residual_norm) || (is_met && first_non_finite(x))) {
      result.reason = NonlinearReason::not_finite;
      return true;
    }
    if (is_met) result.reason = NonlinearReason::converged;
    return is_met || result.iterations >= stopping_.max_iterations;
  }

  NonlinearResult end(NonlinearReason reason) {
    result.reason = reason;
    return result;
  }

  NonlinearResult result;

 private:
  KrylovOptions stopping_;
  const NonlinearMonitor& monitor_;
};

template <class V>
bool is_like(const V& x, const V& y) {
  return x.layout() == y.layout() && x.context().space() == y.context().space();
}

/// Work vectors like x, made on first use and then kept.
template <class V, class... More>
void make_like(const V& x, V& first, More&... more) {
  if (is_like(first, x)) return;
  const auto context = x.context().pooled();
  first = V::uninitialized(x.layout(), context);
  ((more = V::uninitialized(x.layout(), context)), ...);
}

/// The seconds that `work()` takes, its kernels included.
template <class Device, class Work>
double seconds_of(const Context<Device>& context, const Work& work) {
  context.fence();
  const Kokkos::Timer timer;
  work();
  context.fence();
  return timer.seconds();
}

}  // namespace spargo::detail
