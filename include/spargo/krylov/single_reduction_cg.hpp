#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/krylov/conjugation.hpp>
#include <spargo/krylov/krylov_solver.hpp>
#include <spargo/krylov/recurrence.hpp>

namespace spargo {
namespace detail::single_reduction_cg {

template <class Scalar>
struct Scalars : Tally {
  Definiteness last{};
  RealOf<Scalar> alpha = 0;
  Scalar beta = 0;
};

/// All sums of an iteration.
template <class Scalar>
struct Measure {
  using Step = MergedStep<DoubleOf<Scalar>>;
  using Sum = typename Step::Sum;
  static constexpr double streams = 5;
  const Scalar *r, *u, *p, *s;
  RowWeights<Scalar> weights;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars<Scalar>& /*unused*/, int i, Scalar w) const {
    return Step::terms(weights.square(i, r[i]), r[i], u[i], w, p[i], s[i]);
  }
  KOKKOS_FUNCTION static void conclude(Scalars<Scalar>& c, const Sum& sums) {
    const Step step(sums.value);
    if (c.last.pq != 0) c.count(step.norm);
    if (!c.last.accept(step.ru, step.pq, c)) return;
    c.alpha = RealOf<Scalar>(step.alpha());
    c.beta = Scalar(step.beta);
  }
};

/// All updates of an iteration.
template <class Scalar>
struct Update {
  using Sum = Nothing;
  static constexpr double streams = 10;
  const Scalar *u, *w;
  Scalar *p, *s, *x, *r;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars<Scalar>& c, int i) const {
    const Scalar next_p = u[i] + c.beta * p[i];
    const Scalar next_s = w[i] + c.beta * s[i];
    const Scalar next_x = x[i] + c.alpha * next_p;
    r[i] -= c.alpha * next_s;
    x[i] = next_x;
    p[i] = next_p;
    s[i] = next_s;
    return {};
  }
};

}  // namespace detail::single_reduction_cg

/// The CG of Chronopoulos and Gear, with one reduction an iteration in place of three. It learns the norm of a residual
/// only after the next preconditioner and product.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class SingleReductionCg : public detail::KrylovSolver<SingleReductionCg<Op, Preconditioner>, Op, Preconditioner> {
  using Base = detail::KrylovSolver<SingleReductionCg, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;
  static constexpr const char* label = "single-reduction CG";

 private:
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress) const {
    using namespace detail::single_reduction_cg;
    const auto [u, w, p, s] = this->template work<4>();
    fill(p, 0);
    fill(s, 0);
    detail::Recurrence passes(r, progress, Scalars<Scalar>{progress});
    do {
      this->precondition(r, u);
      passes.multiply("spargo::single_reduction_cg::measure", this->matrix(), u, w,
                      Measure<Scalar>{r.data(), u.data(), p.data(), s.data(), progress.weights});
      passes.run("spargo::single_reduction_cg::update",
                 Update<Scalar>{u.data(), w.data(), p.data(), s.data(), x.data(), r.data()});
    } while (passes.goes_on());
    return progress.reason;
  }
};

SPARGO_KRYLOV_DEDUCTION(SingleReductionCg);

}  // namespace spargo
