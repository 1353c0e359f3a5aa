#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/krylov/krylov_solver.hpp>
#include <spargo/krylov/recurrence.hpp>

namespace spargo {
namespace detail::richardson {

/// x += damping z and r -= damping q.
template <class Scalar>
struct Relax {
  using Sum = double;
  static constexpr double streams = 6;
  RealOf<Scalar> damping;
  const Scalar* z;
  Scalar *x, *r;
  RowWeights<Scalar> weights;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Tally& /*unused*/, int i, Scalar q) const {
    const Scalar next = r[i] - damping * q;
    x[i] += damping * z[i];
    return weights.square(i, r[i] = next);
  }
  KOKKOS_FUNCTION static void conclude(Tally& tally, double squares) {
    tally.count(Kokkos::sqrt(squares));
    tally.require_gain(1000);
  }
};

}  // namespace detail::richardson

/// Richardson's iteration x += damping M (b - A x), which runs a preconditioner as a solver. It converges only if
/// the eigenvalues of damping M A lie within 1 of 1.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class Richardson : public detail::KrylovSolver<Richardson<Op, Preconditioner>, Op, Preconditioner> {
  using Base = detail::KrylovSolver<Richardson, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;
  static constexpr const char* label = "Richardson";

 private:
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress) const {
    const auto [z, q] = this->template work<2>();
    const auto damping = static_cast<RealOf<Scalar>>(this->options().damping);
    // All of its residual ends up in the smoothest mode, which the scaled rows are there to catch.
    if (progress.weights.is_scaled) progress.target /= 10;
    detail::Recurrence passes(r, progress, detail::Tally(progress));
    do {
      this->precondition(r, z);
      passes.multiply("spargo::richardson", this->matrix(), z, q,
                      detail::richardson::Relax<Scalar>{damping, z.data(), x.data(), r.data(), progress.weights});
    } while (passes.goes_on());
    return progress.reason;
  }
};

SPARGO_KRYLOV_DEDUCTION(Richardson);

}  // namespace spargo
