#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/krylov/conjugation.hpp>
#include <spargo/krylov/krylov_solver.hpp>
#include <spargo/krylov/replacement.hpp>

namespace spargo {
namespace detail::cr {

/// p = u + beta p and s = w + beta s.
template <class Scalar>
struct Turn {
  Scalar beta;
  const Scalar *u, *w;
  Scalar *p, *s;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(int i) const {
    const Scalar next_p = u[i] + beta * p[i];
    s[i] = w[i] + beta * s[i];
    p[i] = next_p;
  }
};

/// x += alpha p, r -= alpha s and u -= alpha q. Returns the terms of the squared norm of r.
template <class Scalar>
struct Descend {
  RealOf<Scalar> alpha;
  const Scalar *p, *s, *q;
  Scalar *x, *r, *u;
  RowWeights<Scalar> weights;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(int i) const {
    const Scalar next_r = r[i] - alpha * s[i];
    const Scalar next_u = u[i] - alpha * q[i];
    x[i] += alpha * p[i];
    u[i] = next_u;
    return weights.square(i, r[i] = next_r);
  }
};

}  // namespace detail::cr

/// Stiefel's conjugate residuals, for a Hermitian matrix and a definite preconditioner. It has the iterates of `Minres`
/// with less arithmetic, but can break down if the matrix is indefinite.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class Cr : public detail::KrylovSolver<Cr<Op, Preconditioner>, Op, Preconditioner> {
  using Base = detail::KrylovSolver<Cr, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;
  static constexpr const char* label = "conjugate residuals";

 private:
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress) const {
    using namespace detail::cr;
    const auto [u, w, p, s, q] = this->template work<5>();  // u = M r, w = A u, s = A p and q = M s
    const int n = r.local_size();
    for (const V& unset : {p, s, q}) fill(unset, 0);
    this->precondition(r, u);
    detail::Definiteness last;
    detail::ReplacementSchedule schedule(progress);
    while (!progress.is_over) {
      this->matrix().apply(u, w);
      const auto overlaps = detail::dots_with<Scalar>({u.data(), q.data()}, w);
      const double uw = Kokkos::real(overlaps[0]);
      const Scalar beta = last.rz == 0 ? Scalar(0) : Scalar(-overlaps[1] / last.rz);
      for_each(r.context(), Traffic("spargo::cr::direction", n, 6 * sizeof(Scalar)), n,
               Turn<Scalar>{beta, u.data(), w.data(), p.data(), s.data()});

      this->precondition(s, q);
      const auto line = detail::dots_with<Scalar>({s.data(), r.data()}, q);  // u may have drifted, but r has not
      const double sq = Kokkos::real(line[0]);
      if (!last.accept(sq, std::abs(uw), progress)) break;
      progress.step(std::sqrt(
          sum_over_rows<double>(r, Traffic("spargo::cr::residual", n, 9 * sizeof(Scalar)),
                                Descend<Scalar>{RealOf<Scalar>(Kokkos::real(line[1]) / sq), p.data(), s.data(),
                                                q.data(), x.data(), r.data(), u.data(), progress.weights})));
      progress.restart_if_stalled();
      if (schedule.is_due(uw)) this->precondition(r, u);
    }
    return progress.reason;
  }
};

SPARGO_KRYLOV_DEDUCTION(Cr);

}  // namespace spargo
