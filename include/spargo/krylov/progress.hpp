#pragma once

#include <Kokkos_Core.hpp>
#include <cmath>
#include <optional>
#include <spargo/dense/vector.hpp>
#include <spargo/krylov/options.hpp>
#include <spargo/krylov/result.hpp>
#include <utility>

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
  /// Row i's term of the squared norm.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION double square(int i, Scalar value) const {
    return squared_magnitude(weighted(i, value));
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
      r, Traffic("spargo::advance", r.local_size(), 6 * sizeof(Scalar)), KOKKOS_LAMBDA(int i) {
        xs[i] += a * ps[i];
        rs[i] -= a * qs[i];
        return weights.square(i, rs[i]);
      }));
}

/// Whether a step length is neither 0 nor the result of a division by 0.
template <class Value>
KOKKOS_FUNCTION bool is_usable(Value step) {
  return is_finite(step) && step != Value(0);
}

/// Counts the iterations of one run of a method, whose first residual has norm 1, and says when it should stop. It
/// works on the host and in kernels. `Reason::converged` is only the method's belief, which the caller then checks.
struct Tally {
  int iterations = 0;  ///< with those of earlier runs
  int max_iterations = 0;
  double target = 0;
  double precision = 0;          ///< the epsilon of the vectors
  bool may_be_symmetric = true;  ///< false if the matrix is known not to be
  bool is_over = false;
  Reason reason = Reason::converged;
  double norm = 1;
  double best = 1;  ///< follows the norm down, in steps of at least a hundredth
  int since_best = 0;
  int until_best = 0;  ///< the iterations of this run that led to `best`

  /// The first reason counts.
  KOKKOS_FUNCTION void stop(Reason why) {
    if (!is_over) reason = why;
    is_over = true;
  }

  /// Records an iteration.
  KOKKOS_FUNCTION void count(double new_norm) {
    ++iterations;
    norm = new_norm;
    ++since_best;
    if (norm < 0.99 * best) {
      best = norm;
      until_best += since_best;
      since_best = 0;
    }
    if (norm <= target) stop(Reason::converged);
    if (!Kokkos::isfinite(norm)) stop(Reason::breakdown);
    if (norm > best / precision) stop(Reason::diverged);
    if (iterations >= max_iterations) stop(Reason::iteration_limit);
  }

  /// Stops a run that has gained nothing for half its length, and for `patience` iterations more.
  KOKKOS_FUNCTION void require_gain(GlobalIndex patience) {
    if (since_best > patience + iterations / 2) stop(Reason::stagnated);
  }

  /// Has the caller start afresh if a run stalls after a large gain. Short recurrences do that when they have lost
  /// their orthogonality, as to a float preconditioner.
  KOKKOS_FUNCTION void restart_if_stalled() {
    if (norm < 0.02 && since_best > 3 + until_best / 2) stop(Reason::breakdown);
  }
};

/// A `Tally` on the host, with the norm that it is in and the user's monitor.
template <class Scalar>
class Progress : public Tally {
 public:
  /// Keeps `total` up to date. `to_relative` turns a norm into the relative residual that the monitor is told.
  Progress(const KrylovOptions& options, int& total, double wanted, RowWeights<Scalar> row_weights = {},
           double to_relative = 1, bool can_be_symmetric = true)
      : Tally{total, options.max_iterations, wanted, epsilon<Scalar>, can_be_symmetric},
        weights(row_weights),
        options_(options),
        total_(total),
        to_relative_(to_relative) {}

  /// Records an iteration, and returns the reason to stop if there is one.
  std::optional<Reason> step(double new_norm) {
    count(new_norm);
    report();
    return is_over ? std::optional(reason) : std::nullopt;
  }

  /// Takes over what kernels have counted.
  void follow(const Tally& latest) {
    static_cast<Tally&>(*this) = latest;
    report();
  }

  [[nodiscard]] const KrylovOptions& options() const { return options_; }

  RowWeights<Scalar> weights;

 private:
  void report() {
    if (std::exchange(total_, iterations) == iterations) return;
    if (options_.monitor) options_.monitor(iterations, norm * to_relative_);
    if (options_.gives_up && options_.gives_up(iterations, norm / target)) stop(Reason::stagnated);
  }

  const KrylovOptions& options_;
  int& total_;
  double to_relative_;
};

}  // namespace spargo::detail
