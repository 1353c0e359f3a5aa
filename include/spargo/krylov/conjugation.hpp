#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/krylov/progress.hpp>

// What the methods for Hermitian matrices share.

namespace spargo::detail {

/// Watches the quadratic forms of the preconditioner and the matrix, which keep their signs if both are definite.
struct Definiteness {
  double rz = 0;  ///< the latest conj(r)' M r, or 0 before the first
  double pq = 0;  ///< the latest conj(p)' A p

  KOKKOS_FUNCTION static bool keeps_sign(double last, double next) {
    return next != 0 && (last == 0 || (next > 0) == (last > 0));
  }
  [[nodiscard]] KOKKOS_FUNCTION bool holds(double next_rz, double next_pq) const {
    return keeps_sign(rz, next_rz) && keeps_sign(pq, next_pq);
  }

  /// Takes the next values, and returns whether the run goes on.
  KOKKOS_FUNCTION bool accept(double next_rz, double next_pq, Tally& tally) {
    if (!Kokkos::isfinite(next_rz) || !Kokkos::isfinite(next_pq)) tally.stop(Reason::breakdown);
    if (!tally.may_be_symmetric && (!holds(next_rz, next_pq) || tally.since_best > 30))
      tally.stop(Reason::not_symmetric);
    if (!keeps_sign(rz, next_rz)) tally.stop(Reason::indefinite_preconditioner);
    if (!keeps_sign(pq, next_pq)) tally.stop(Reason::indefinite_matrix);
    rz = next_rz;
    pq = next_pq;
    return !tally.is_over;
  }
};

/// A step of CG from one reduction, after Chronopoulos and Gear. It has the residual r, u = M r, w = A u, and the last
/// direction p with s = A p. The next direction is u + beta p, made conjugate to p explicitly.
template <class Value>
struct MergedStep {
  using Sum = Sums<Value, 5>;
  double norm;  ///< of the residual
  double ru;
  double last_pq;
  Value beta;
  double pq;  ///< of the next direction
  double pr;

  /// One row's terms. `square` is its term of the squared norm of the residual.
  template <class Scalar>
  KOKKOS_FORCEINLINE_FUNCTION static Sum terms(double square, Scalar r, Scalar u, Scalar w, Scalar p, Scalar s) {
    return {{square, inner(r, u), inner(w, u), inner(s, u), inner(s, p)}};
  }

  KOKKOS_FUNCTION explicit MergedStep(const Value* sums)
      : norm(Kokkos::sqrt(Kokkos::real(sums[0]))),
        ru(Kokkos::real(sums[1])),
        last_pq(Kokkos::real(sums[4])),
        pq(Kokkos::real(sums[2])),
        pr(ru) {
    beta = conjugate_to(sums[3], last_pq, 0);
  }

  /// Takes an earlier direction out of the next, given conj(s)' u, conj(s)' p and conj(p)' r for it, and returns its
  /// factor. The last is rounding error, but one that does not fall with r.
  KOKKOS_FUNCTION Value conjugate_to(Value su, double sp, Value left) {
    const Value factor = sp == 0 ? Value(0) : -su / sp;
    pq += Kokkos::real(conjugate(su) * factor);
    pr += Kokkos::real(conjugate(factor) * left);
    return factor;
  }

  [[nodiscard]] KOKKOS_FUNCTION double alpha() const { return pr / pq; }
};

}  // namespace spargo::detail
