#pragma once

#include <Kokkos_Core.hpp>
#include <cmath>
#include <limits>
#include <optional>
#include <spargo/dense/vector.hpp>
#include <spargo/krylov/options.hpp>
#include <spargo/krylov/result.hpp>

namespace spargo::detail {

/// The norm in which a method measures residuals: the plain one, or that of the rows scaled by their absolute sums.
template <class Scalar>
struct RowWeights {
  bool is_scaled = false;
  const Scalar* l1_diagonal = nullptr;
  double typical_norm = 1;

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION double weight(int i) const {
    const double norm = is_scaled ? magnitude(l1_diagonal[i]) : 0;
    return norm > 0 ? typical_norm / norm : 1;
  }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION DoubleOf<Scalar> weighted(int i, Scalar value) const {
    return is_scaled ? DoubleOf<Scalar>(value) * weight(i) : DoubleOf<Scalar>(value);
  }
};

template <class Scalar, class Device>
SPARGO_LAUNCHER double norm(const Vector<Scalar, Device>& x, RowWeights<Scalar> weights) {
  const Scalar* xs = x.data();
  return norm_of(
      x, KOKKOS_LAMBDA(int i) { return weights.weighted(i, xs[i]); });
}

/// y = W x, or its inverse.
template <class Scalar, class Device>
SPARGO_LAUNCHER void weigh(RowWeights<Scalar> weights, bool inverse, const Vector<Scalar, Device>& x,
                           const Vector<Scalar, Device>& y) {
  const Scalar* xs = x.data();
  Scalar* ys = y.data();
  for_each(
      y.context(), "spargo::weigh", y.local_size(), KOKKOS_LAMBDA(int i) {
        ys[i] = Scalar(DoubleOf<Scalar>(xs[i]) * (inverse ? 1 / weights.weight(i) : weights.weight(i)));
      });
}

/// The step that most methods end an iteration with: x += a p and r -= a q. Returns the norm of r.
template <class Scalar, class Device>
SPARGO_LAUNCHER double advance(DoubleOf<Scalar> step, const Vector<Scalar, Device>& p, const Vector<Scalar, Device>& q,
                               const Vector<Scalar, Device>& x, const Vector<Scalar, Device>& r,
                               RowWeights<Scalar> weights) {
  const Scalar a(step);
  const Scalar* ps = p.data();
  const Scalar* qs = q.data();
  Scalar* xs = x.data();
  Scalar* rs = r.data();
  return std::sqrt(sum_over_rows<double>(
      r, "spargo::advance", KOKKOS_LAMBDA(int i) {
        xs[i] += a * ps[i];
        rs[i] -= a * qs[i];
        return squared_magnitude(weights.weighted(i, rs[i]));
      }));
}

/// Counts the iterations of one run of a method, whose first residual has norm 1, and says when it should stop.
template <class Scalar>
struct Progress {
  const KrylovOptions& options;
  int& iterations;
  double target;
  RowWeights<Scalar> weights{};
  double to_relative = 1;        ///< turns a norm into the relative residual that the monitor is told
  bool may_be_symmetric = true;  ///< false if the matrix is known not to be
  double best = 1;
  int since_best = 0;

  /// Records an iteration. `Reason::converged` is only the method's belief, which the caller then checks.
  std::optional<Reason> step(double norm) {
    ++iterations;
    since_best = norm < best ? 0 : since_best + 1;
    best = std::min(best, norm);
    if (options.monitor) options.monitor(iterations, norm * to_relative);
    const bool gives_up = options.gives_up && options.gives_up(iterations, norm / target);
    if (norm <= target) return Reason::converged;
    if (!std::isfinite(norm)) return Reason::breakdown;
    if (norm > best / epsilon<Scalar>) return Reason::diverged;
    if (iterations >= options.max_iterations) return Reason::iteration_limit;
    return gives_up ? std::optional(Reason::stagnated) : std::nullopt;
  }
};

}  // namespace spargo::detail
