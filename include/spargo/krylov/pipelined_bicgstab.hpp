#pragma once

#include <Kokkos_Core.hpp>
#include <cmath>
#include <span>
#include <spargo/krylov/bicgstab.hpp>
#include <spargo/krylov/krylov_solver.hpp>
#include <spargo/krylov/replacement.hpp>

namespace spargo {
namespace detail::pipelined_bicgstab {

/// The vectors are two chains, whose links are M and A in turn: r, Mr, w, Mw, t and, from s = A Mp on, s, Ms, z, Mz, v.
/// The last two links of each are stored less `shift` times the two before: they come from w - shift r and z - shift s.
/// A fixed shift within the spectrum makes errors in the links fall with the residual.
template <class Scalar>
struct Chains {
  Scalar *x, *r, *Mr, *w, *Mp, *s, *Ms, *z, *shifted;
  const Scalar *shadow, *Mw, *t, *Mz, *v;
  RowWeights<Scalar> weights;
  Scalar alpha = 0;
  Scalar beta = 0;
  Scalar omega = 0;
  Scalar shift = 0;
};

/// Turns the direction and takes the step alpha. Returns the terms of conj(w)' r, conj(w)' w and conj(r)' r.
template <class Scalar>
struct FirstHalf {
  using Sum = Sums<DoubleOf<Scalar>, 3>;
  Chains<Scalar> c;

  [[nodiscard]] bool is_plain() const { return !c.weights.is_scaled; }

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(int i) const {
    const Scalar Mp = c.Mr[i] + c.beta * (c.Mp[i] - c.omega * c.Ms[i]);
    const Scalar s = c.w[i] + c.beta * (c.s[i] - c.omega * c.z[i]);
    const Scalar kept = Scalar(1) - c.omega * c.shift;
    const Scalar Ms = c.Mw[i] + c.shift * c.Mr[i] + c.beta * (kept * c.Ms[i] - c.omega * c.Mz[i]);
    const Scalar z = c.t[i] + c.shift * c.w[i] + c.beta * (kept * c.z[i] - c.omega * c.v[i]);
    const Scalar r = c.r[i] - c.alpha * s;
    const Scalar w = c.w[i] - c.alpha * z;
    c.Mr[i] -= c.alpha * Ms;
    c.Mp[i] = Mp;
    c.s[i] = s;
    c.Ms[i] = Ms;
    c.z[i] = z;
    c.r[i] = r;
    c.w[i] = w;
    c.shifted[i] = z - c.shift * s;
    return {
        {inner(c.weights.weighted(i, w), c.weights.weighted(i, r)), c.weights.square(i, w), c.weights.square(i, r)}};
  }
};

/// Takes the step omega. Returns the terms of the inner products of the shadow with r, w, s and z, and of conj(r)' r.
template <class Scalar>
struct SecondHalf {
  using Sum = Sums<DoubleOf<Scalar>, 5>;
  Chains<Scalar> c;
  bool moves;  ///< otherwise it only measures

  [[nodiscard]] bool is_plain() const { return moves && !c.weights.is_scaled; }

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(int i) const {
    Scalar r = c.r[i], w = c.w[i];
    const Scalar shadow = c.shadow[i], s = c.s[i], z = c.z[i];
    if (moves) {
      const Scalar x = c.x[i] + c.alpha * c.Mp[i] + c.omega * c.Mr[i];
      r -= c.omega * w;
      w -= c.omega * (c.t[i] - c.alpha * c.v[i] + c.shift * w);
      c.Mr[i] -= c.omega * (c.Mw[i] - c.alpha * c.Mz[i] + c.shift * c.Mr[i]);
      c.x[i] = x;
      c.r[i] = r;
      c.w[i] = w;
    }
    c.shifted[i] = w - c.shift * r;
    return {{inner(shadow, r), inner(shadow, w), inner(shadow, s), inner(shadow, z), c.weights.square(i, r)}};
  }
};

}  // namespace detail::pipelined_bicgstab

/// The BiCGStab of Cools and Vanroose, with two reductions an iteration, each of which travels during a preconditioner
/// and a product.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class PipelinedBicgstab : public detail::KrylovSolver<PipelinedBicgstab<Op, Preconditioner>, Op, Preconditioner> {
  using Base = detail::KrylovSolver<PipelinedBicgstab, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using Value = DoubleOf<Scalar>;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;
  static constexpr const char* label = "pipelined BiCGStab";

 private:
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress) const {
    using namespace detail::pipelined_bicgstab;
    using detail::is_usable;
    const auto all = this->template work<14>();
    const V &Mr = all[0], &w = all[1], &Mw = all[2], &t = all[3], &shadow = all[4], &shifted = all[13];
    const V &Mp = all[5], &s = all[6], &Ms = all[7], &z = all[8], &Mz = all[9], &v = all[10];
    detail::Replacement replacement(r, x, all[11], all[12], progress);
    Chains<Scalar> c{replacement.steps().data(),
                     r.data(),
                     Mr.data(),
                     w.data(),
                     Mp.data(),
                     s.data(),
                     Ms.data(),
                     z.data(),
                     shifted.data(),
                     shadow.data(),
                     Mw.data(),
                     t.data(),
                     Mz.data(),
                     v.data(),
                     progress.weights};
    const auto second_half = [&](bool moves) {
      return detail::local_sums<Sums<Value, 5>>("spargo::pipelined_bicgstab::second_half", moves ? 17 : 6, r,
                                                SecondHalf<Scalar>{c, moves});
    };

    detail::bicgstab::make_shadow(r, progress.weights, shadow);
    for (const V& unset : {Mp, s, Ms, z, Mz, v}) fill(unset, 0);
    this->precondition_and_multiply(r, Mr, w);
    c.shift = Scalar(dot(shadow, w));
    Value rho = 0;
    Value alpha = 0;
    Value omega = 0;
    for (auto sums = second_half(false);;) {
      r.communicator().sum_each_during(std::span(&sums, 1), [&] { this->precondition_and_multiply(shifted, Mw, t); });
      const bool is_first = omega == Value(0);
      if (!is_first) progress.step(std::sqrt(Kokkos::real(sums[4])));
      progress.require_gain(detail::bicgstab::patience_for(r.size()));
      const Value beta = is_first ? Value(0) : sums[0] / rho * (alpha / omega);
      rho = sums[0];
      alpha = rho / (sums[1] + beta * (sums[2] - omega * sums[3]));
      if (!is_usable(alpha)) progress.stop(Reason::breakdown);
      if (progress.is_over) break;

      c.alpha = Scalar(alpha);
      c.beta = Scalar(beta);
      auto dots =
          detail::local_sums<Sums<Value, 3>>("spargo::pipelined_bicgstab::first_half", 19, r, FirstHalf<Scalar>{c});
      r.communicator().sum_each_during(std::span(&dots, 1), [&] { this->precondition_and_multiply(shifted, Mz, v); });
      const double halfway = std::sqrt(Kokkos::real(dots[2]));
      omega = dots[0] / Kokkos::real(dots[1]);
      if (halfway <= progress.target || !is_usable(omega)) {
        axpy(c.alpha, Mp, replacement.steps());
        progress.step(halfway);
        progress.stop(Reason::breakdown);
        break;
      }

      c.omega = Scalar(omega);
      sums = second_half(true);
      if (replacement.is_due()) {
        replacement.replace(this->matrix());
        this->precondition_and_multiply(r, Mr, w);
        this->matrix().apply(Mp, s);
        this->precondition_and_multiply(s, Ms, z);
        combine(1, z, -c.shift, s, shifted);
        this->precondition_and_multiply(shifted, Mz, v);
        sums = second_half(false);
      }
    }
    replacement.finish();
    return progress.reason;
  }
};

SPARGO_KRYLOV_DEDUCTION(PipelinedBicgstab);

}  // namespace spargo
