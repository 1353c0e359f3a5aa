#pragma once

#include <Kokkos_Core.hpp>
#include <cmath>
#include <span>
#include <spargo/krylov/conjugation.hpp>
#include <spargo/krylov/krylov_solver.hpp>
#include <spargo/krylov/replacement.hpp>
#include <utility>

namespace spargo {
namespace detail::pipelined_cr {

/// The vectors are two chains, whose links are M and A in turn: r, u, w, m and, from s = A p on, s, q, z, y. The
/// next links of the first come from t = m - shift u, as n = A t and l = M n.
template <class Scalar>
struct Pass {
  using Sum = Sums<DoubleOf<Scalar>, 6>;
  Scalar *x, *r, *u, *w, *m, *p, *s, *q, *z, *y, *t;
  const Scalar *n, *l;
  RowWeights<Scalar> weights;
  bool moves = false;  ///< otherwise it only measures
  RealOf<Scalar> alpha = 0;
  Scalar beta = 0;
  RealOf<Scalar> shift = 0;

  [[nodiscard]] bool is_plain() const { return moves && !weights.is_scaled; }

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(int i) const {
    Scalar ri = r[i], ui = u[i], wi = w[i], mi = m[i], si = s[i], qi = q[i];
    if (moves) {
      const Scalar pi = ui + beta * p[i], zi = n[i] + shift * wi + beta * z[i], yi = l[i] + shift * mi + beta * y[i];
      x[i] += alpha * pi;
      s[i] = si = wi + beta * si;
      q[i] = qi = mi + beta * qi;
      r[i] = ri -= alpha * si;
      u[i] = ui -= alpha * qi;
      w[i] = wi -= alpha * zi;
      m[i] = mi -= alpha * yi;
      p[i] = pi;
      z[i] = zi;
      y[i] = yi;
    }
    t[i] = mi - shift * ui;
    return {{weights.square(i, ri), inner(mi, ri), inner(mi, wi), inner(mi, si), inner(qi, wi), inner(qi, si)}};
  }
};

/// The step that makes the next s orthogonal to q, and the next r to the next q. It does not assume that M is
/// Hermitian.
template <class Value>
struct Step {
  double norm;
  Value beta;
  double qs;
  double qr;

  explicit Step(const Sums<Value, 6>& sums)
      : norm(std::sqrt(Kokkos::real(sums[0]))),
        beta(sums[5] == Value(0) ? Value(0) : -sums[4] / Kokkos::real(sums[5])),
        qs(Kokkos::real(sums[2] + beta * sums[3])),
        qr(Kokkos::real(sums[1])) {}
};

}  // namespace detail::pipelined_cr

/// Conjugate residuals with one reduction an iteration, which travels during the product and the preconditioner. It
/// carries one recurrence more than the method of Ghysels and Vanroose, whose reduction waits for the preconditioner.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class PipelinedCr : public detail::KrylovSolver<PipelinedCr<Op, Preconditioner>, Op, Preconditioner> {
  using Base = detail::KrylovSolver<PipelinedCr, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;
  static constexpr const char* label = "pipelined conjugate residuals";

 private:
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress) const {
    using Pass = detail::pipelined_cr::Pass<Scalar>;
    const auto v = this->template work<13>();
    const V &u = v[0], &w = v[1], &m = v[2], &n = v[3], &l = v[4], &p = v[5], &s = v[6], &q = v[7], &z = v[8],
            &y = v[9], &t = v[10];
    detail::Replacement replacement(r, x, v[11], v[12], progress);
    Pass pass{replacement.steps().data(),
              r.data(),
              u.data(),
              w.data(),
              m.data(),
              p.data(),
              s.data(),
              q.data(),
              z.data(),
              y.data(),
              t.data(),
              n.data(),
              l.data(),
              progress.weights};
    const auto run = [&](bool moves) {
      pass.moves = moves;
      return detail::local_sums<typename Pass::Sum>("spargo::pipelined_cr", moves ? 23 : 7, r, pass);
    };
    const auto extend = [&](const V& from, const V& product, const V& preconditioned) {
      this->matrix().apply(from, product);
      this->precondition(product, preconditioned);
    };
    const auto start_from_r = [&] {
      this->precondition(r, u);
      extend(u, w, m);
      if (pass.shift == 0) pass.shift = detail::shift_from(r, u, w);
      return run(false);
    };

    for (const V& unset : {p, s, q, z, y}) fill(unset, 0);
    detail::Definiteness last;
    bool has_stepped = false;
    for (auto sums = start_from_r();;) {
      r.communicator().sum_each_during(std::span(&sums, 1), [&] { extend(t, n, l); });
      const detail::pipelined_cr::Step step(sums);
      if (std::exchange(has_stepped, false) && progress.step(step.norm)) break;
      const bool is_sound = last.holds(step.qs, std::abs(step.qr));
      const bool has_drifted = pass.moves && !is_sound;
      progress.restart_if_stalled();
      if (!is_sound && !has_drifted && progress.norm < 0.1) progress.stop(Reason::breakdown);  // and start afresh
      if (progress.is_over) break;
      if (!has_drifted) {
        if (!last.accept(step.qs, std::abs(step.qr), progress)) break;
        pass.alpha = RealOf<Scalar>(step.qr / step.qs);
        pass.beta = Scalar(step.beta);
        sums = run(true);
        has_stepped = true;
      }
      if (has_drifted || replacement.is_due(step.qr)) {
        replacement.replace(this->matrix());
        extend(p, s, q);
        extend(q, z, y);
        sums = start_from_r();
      }
    }
    replacement.finish();
    return progress.reason;
  }
};

SPARGO_KRYLOV_DEDUCTION(PipelinedCr);

}  // namespace spargo
