#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/krylov/krylov_solver.hpp>

namespace spargo {
namespace detail {

/// conj(r)' z and conj(q)' z, for a z of any precision.
template <class Scalar, class Low, class Device>
SPARGO_LAUNCHER Sums<DoubleOf<Scalar>, 2> cg_dots(const Vector<Scalar, Device>& r, const Vector<Scalar, Device>& q,
                                                  const Vector<Low, Device>& z) {
  using Sum = Sums<DoubleOf<Scalar>, 2>;
  const Scalar* rs = r.data();
  const Scalar* qs = q.data();
  const Low* zs = z.data();
  return sum_over_rows<Sum>(
      r, "spargo::cg::dots", KOKKOS_LAMBDA(int i) {
        return Sum{{inner(rs[i], Scalar(zs[i])), inner(qs[i], Scalar(zs[i]))}};
      });
}

/// p = z + beta p.
template <class Scalar, class Low, class Device>
SPARGO_LAUNCHER void cg_direction(const Vector<Low, Device>& z, Scalar beta, const Vector<Scalar, Device>& p) {
  const Low* zs = z.data();
  Scalar* ps = p.data();
  for_each(
      p.context(), "spargo::cg::direction", p.local_size(),
      KOKKOS_LAMBDA(int i) { ps[i] = Scalar(zs[i]) + beta * ps[i]; });
}

}  // namespace detail

/// Conjugate gradients, for a definite Hermitian matrix and preconditioner, of either sign.
///
/// It is the flexible form, which makes each direction conjugate to the last explicitly. That costs no extra pass, and
/// tolerates a preconditioner that is rounded to low precision or changes between iterations.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class Cg : public detail::KrylovSolver<Cg<Op, Preconditioner>, Op, Preconditioner> {
  using Base = detail::KrylovSolver<Cg, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;
  static constexpr const char* label = "CG";

 private:
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress) {
    // A preconditioner may lend a vector of its own, in its own precision, which saves a copy.
    if constexpr (requires { this->preconditioner().rounded_direction(r); }) {
      if (!this->has_null_space() && this->preconditioner().has_rounded_direction())
        return iterate(r, x, progress, [&] { return this->preconditioner().rounded_direction(r); });
    }
    if constexpr (requires { this->preconditioner().direction(r); }) {
      if (!this->has_null_space()) return iterate(r, x, progress, [&] { return this->preconditioner().direction(r); });
    }
    return iterate(r, x, progress, [&] {
      this->precondition(r, this->work(2));
      return this->work(2);
    });
  }

  /// `direction()` is any positive multiple of M r.
  template <class Direction>
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress, const Direction& direction) {
    const V p = this->work(0);
    const V q = this->work(1);
    double last_rz = 0;
    double last_pq = 0;
    for (bool is_first = true;; is_first = false) {
      const auto z = direction();
      const auto dots = detail::cg_dots(r, is_first ? r : q, z);
      const double rz = Kokkos::real(dots[0]);
      if (is_first) {
        copy(z, p);
      } else {
        detail::cg_direction(z, Scalar(-dots[1] / last_pq), p);
      }
      const double pq = Kokkos::real(apply_and_dot(this->matrix(), p, q, p));

      if (!std::isfinite(rz) || !std::isfinite(pq)) return Reason::breakdown;
      const bool is_matrix_indefinite = pq == 0 || (!is_first && (pq > 0) != (last_pq > 0));
      const bool is_preconditioner_indefinite = rz == 0 || (!is_first && (rz > 0) != (last_rz > 0));
      if (!progress.may_be_symmetric &&
          (is_matrix_indefinite || is_preconditioner_indefinite || progress.since_best > 30)) {
        return Reason::not_symmetric;
      }
      if (is_preconditioner_indefinite) return Reason::indefinite_preconditioner;
      if (is_matrix_indefinite) return Reason::indefinite_matrix;

      if (const auto reason = progress.step(detail::advance(DoubleOf<Scalar>(rz / pq), p, q, x, r, progress.weights)))
        return *reason;
      last_rz = rz;
      last_pq = pq;
    }
  }
};

SPARGO_KRYLOV_DEDUCTION(Cg);

}  // namespace spargo
