#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/krylov/krylov_solver.hpp>

namespace spargo {
namespace detail {

/// p = r + beta (p - omega v).
template <class Scalar, class Device>
SPARGO_LAUNCHER void bicgstab_direction(const Vector<Scalar, Device>& r, Scalar beta, Scalar omega,
                                        const Vector<Scalar, Device>& v, const Vector<Scalar, Device>& p) {
  const Scalar* rs = r.data();
  const Scalar* vs = v.data();
  Scalar* ps = p.data();
  for_each(
      p.context(), "spargo::bicgstab::direction", p.local_size(),
      KOKKOS_LAMBDA(int i) { ps[i] = rs[i] + beta * (ps[i] - omega * vs[i]); });
}

/// conj(t)' s and conj(t)' t, in the inner product of `weights`.
template <class Scalar, class Device>
SPARGO_LAUNCHER Sums<DoubleOf<Scalar>, 2> bicgstab_dots(const Vector<Scalar, Device>& t,
                                                        const Vector<Scalar, Device>& s, RowWeights<Scalar> weights) {
  using Sum = Sums<DoubleOf<Scalar>, 2>;
  const Scalar* ts = t.data();
  const Scalar* ss = s.data();
  return sum_over_rows<Sum>(
      t, "spargo::bicgstab::dots", KOKKOS_LAMBDA(int i) {
        const DoubleOf<Scalar> value = weights.weighted(i, ts[i]);
        return Sum{{inner(value, weights.weighted(i, ss[i])), inner(value, value)}};
      });
}

}  // namespace detail

/// Van der Vorst's stabilised biconjugate gradients, preconditioned from the right, for any nonsingular matrix.
/// An iteration has two products. After a breakdown that follows some progress, it starts again from there.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class Bicgstab : public detail::KrylovSolver<Bicgstab<Op, Preconditioner>, Op, Preconditioner> {
  using Base = detail::KrylovSolver<Bicgstab, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using Value = DoubleOf<Scalar>;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;
  static constexpr const char* label = "BiCGStab";

 private:
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress) {
    const V shadow = this->work(0);
    const V p = this->work(1);
    const V v = this->work(2);
    const V z = this->work(3);
    const V t = this->work(4);
    copy(r, shadow);
    for (int side = 0; side < 2 && progress.weights.is_scaled; ++side)
      detail::weigh(progress.weights, false, shadow, shadow);
    copy(r, p);
    for (Value rho = dot(shadow, r);;) {
      this->precondition(p, z);
      const Value alpha = rho / apply_and_dot(this->matrix(), z, v, shadow);
      if (!is_usable(alpha)) return Reason::breakdown;
      const double halfway = detail::advance(alpha, z, v, x, r, progress.weights);
      if (halfway <= progress.target) return progress.step(halfway).value_or(Reason::converged);

      this->precondition(r, z);
      this->matrix().apply(z, t);
      const auto dots = detail::bicgstab_dots(t, r, progress.weights);
      const Value omega = dots[0] / Kokkos::real(dots[1]);
      if (!is_usable(omega)) return progress.step(halfway).value_or(Reason::breakdown);
      if (const auto reason = progress.step(detail::advance(omega, z, t, x, r, progress.weights))) return *reason;
      if (progress.since_best > 100 + progress.iterations / 2 + r.size() / 2) return Reason::stagnated;

      const Value last_rho = std::exchange(rho, dot(shadow, r));
      detail::bicgstab_direction(r, Scalar(rho / last_rho * (alpha / omega)), Scalar(omega), v, p);
    }
  }

  static bool is_usable(Value step) { return is_finite(step) && step != Value(0); }
};

SPARGO_KRYLOV_DEDUCTION(Bicgstab);

}  // namespace spargo
