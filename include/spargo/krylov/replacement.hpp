#pragma once

#include <algorithm>
#include <cmath>
#include <spargo/core/wide_sums.hpp>
#include <spargo/krylov/operator.hpp>
#include <spargo/krylov/progress.hpp>

// A pipelined method updates by recurrences the vectors that others get from a product or a preconditioner. Their
// errors keep the size that they had when they were made, and a float preconditioner makes large ones. So before the
// residual falls to that size, the method computes all of them anew.

namespace spargo::detail {

/// Says when: after a fall of the residual by `fall`, or after `period` iterations.
class ReplacementSchedule {
 public:
  static constexpr double fall = 1e-4;
  static constexpr int period = 100;

  explicit ReplacementSchedule(const Tally& tally) : tally_(tally), last_(tally.iterations) {}

  /// `form` is any quadratic form in the recurred vectors. It goes on falling where drift has stalled the residual.
  bool is_due(double form = 1) {
    largest_norm_ = std::max(largest_norm_, tally_.norm);
    largest_form_ = std::max(largest_form_, std::abs(form));
    const bool has_fallen = tally_.norm < fall * largest_norm_ || std::abs(form) < fall * fall * largest_form_;
    const bool is_nearly_done = tally_.norm < 10 * tally_.target;
    if (tally_.is_over || !((has_fallen && !is_nearly_done) || tally_.iterations - last_ >= period)) return false;
    largest_norm_ = largest_form_ = 0;
    last_ = tally_.iterations;
    return true;
  }

 private:
  const Tally& tally_;
  int last_;
  double largest_norm_ = 1;
  double largest_form_ = 0;
};

/// Replaces the residual by the group update of van der Vorst and Ye: the steps since the last replacement are summed
/// apart from x, so that the rounding error of each new residual is as much smaller as the residual is.
template <class Scalar, class Device>
class Replacement : public ReplacementSchedule {
 public:
  using V = Vector<Scalar, Device>;

  /// `rhs` and `steps` are work vectors.
  Replacement(const V& r, const V& x, const V& rhs, const V& steps, const Tally& tally)
      : ReplacementSchedule(tally), r_(r), x_(x), rhs_(rhs), steps_(steps) {
    start_group();
  }

  /// Where the method adds its steps, in place of x.
  [[nodiscard]] const V& steps() const { return steps_; }

  template <Operator Op>
  void replace(const Op& A) const {
    residual(A, rhs_, steps_, r_);
    finish();
    start_group();
  }

  /// Brings x up to date.
  void finish() const { axpy(1, steps_, x_); }

 private:
  void start_group() const {
    copy(r_, rhs_);
    fill(steps_, 0);
  }

  V r_;
  V x_;
  V rhs_;
  V steps_;
};

/// A point within the spectrum of A M, from u = M r and w = A u. A method that takes it off before it applies the
/// preconditioner and adds it back after has errors that fall with the residual, as Sanan, Schnepp and May found.
template <class Scalar, class Device>
RealOf<Scalar> shift_from(const Vector<Scalar, Device>& r, const Vector<Scalar, Device>& u,
                          const Vector<Scalar, Device>& w) {
  const double quotient = Kokkos::real(dot(w, u)) / Kokkos::real(dot(r, u));
  return RealOf<Scalar>(std::isfinite(quotient) ? quotient : 0);
}

/// This rank's part of the sums of a pass over the rows of r, which reads and writes `streams` vectors.
template <class Sum, class Scalar, class Device, class Pass>
Sum local_sums(const char* label, int streams, const Vector<Scalar, Device>& r, const Pass& pass) {
  const int n = r.local_size();
  return reduce_wide<Sum>(r.context(), Traffic(label, n, streams * sizeof(Scalar)), n, pass);
}

}  // namespace spargo::detail
