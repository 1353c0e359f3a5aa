#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/krylov/krylov_solver.hpp>
#include <spargo/krylov/recurrence.hpp>

namespace spargo {
namespace detail::bicgstab {

/// The iterations without gain that are allowed on so many rows.
inline GlobalIndex patience_for(GlobalIndex rows) { return 100 + rows / 2; }

template <class Value>
struct Scalars : Tally {
  Value rho = 0;
  GlobalIndex patience = 0;
  Value alpha = 0;
  Value omega = 0;
  Value beta = 0;
};

/// alpha = rho / conj(shadow)' v.
template <class Scalar>
struct Alpha {
  using Sum = DoubleOf<Scalar>;
  static constexpr double streams = 2;
  const Scalar* shadow;

  KOKKOS_FORCEINLINE_FUNCTION void look_ahead(int i) const { fetch_early(shadow + i); }
  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars<Sum>& /*unused*/, int i, Scalar v) const {
    return inner(shadow[i], v);
  }
  KOKKOS_FUNCTION static void conclude(Scalars<Sum>& c, Sum dot) {
    c.alpha = c.rho / dot;
    if (!is_usable(c.alpha)) c.stop(Reason::breakdown);
  }
};

/// x += alpha z and r -= alpha v, which may be enough.
template <class Scalar>
struct FirstHalf {
  using Sum = double;
  static constexpr double streams = 6;
  const Scalar *z, *v;
  Scalar *x, *r;
  RowWeights<Scalar> weights;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars<DoubleOf<Scalar>>& c, int i) const {
    const Scalar alpha(c.alpha);
    const Scalar next = r[i] - alpha * v[i];
    x[i] += alpha * z[i];
    return weights.square(i, r[i] = next);
  }
  KOKKOS_FUNCTION static void conclude(Scalars<DoubleOf<Scalar>>& c, double squares) {
    c.norm = Kokkos::sqrt(squares);
    if (c.norm <= c.target) c.count(c.norm);
  }
};

/// The omega that minimises the norm of r - omega t.
template <class Scalar>
struct Omega {
  using Value = DoubleOf<Scalar>;
  using Sum = Sums<Value, 2>;
  static constexpr double streams = 2;
  const Scalar* r;
  RowWeights<Scalar> weights;

  KOKKOS_FORCEINLINE_FUNCTION void look_ahead(int i) const { fetch_early(r + i); }
  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars<Value>& /*unused*/, int i, Scalar t) const {
    return {{inner(weights.weighted(i, t), weights.weighted(i, r[i])), weights.square(i, t)}};
  }
  KOKKOS_FUNCTION static void conclude(Scalars<Value>& c, const Sum& dots) {
    c.omega = dots[0] / Kokkos::real(dots[1]);
    if (is_usable(c.omega)) return;
    c.count(c.norm);
    c.stop(Reason::breakdown);
  }
};

/// x += omega z and r -= omega t, with the next rho = conj(shadow)' r.
template <class Scalar>
struct SecondHalf {
  using Value = DoubleOf<Scalar>;
  using Sum = Sums<Value, 2>;
  static constexpr double streams = 7;
  const Scalar *z, *t, *shadow;
  Scalar *x, *r;
  RowWeights<Scalar> weights;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars<Value>& c, int i) const {
    const Scalar omega(c.omega);
    const Scalar next = r[i] - omega * t[i];
    const Sum terms{{weights.square(i, next), inner(shadow[i], next)}};
    x[i] += omega * z[i];
    r[i] = next;
    return terms;
  }
  KOKKOS_FUNCTION static void conclude(Scalars<Value>& c, const Sum& sums) {
    c.count(Kokkos::sqrt(Kokkos::real(sums[0])));
    c.require_gain(c.patience);
    c.beta = sums[1] / c.rho * (c.alpha / c.omega);
    c.rho = sums[1];
  }
};

/// p = r + beta (p - omega v).
template <class Scalar>
struct Turn {
  using Sum = Nothing;
  static constexpr double streams = 4;
  const Scalar *r, *v;
  Scalar* p;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars<DoubleOf<Scalar>>& c, int i) const {
    p[i] = r[i] + Scalar(c.beta) * (p[i] - Scalar(c.omega) * v[i]);
    return {};
  }
};

/// The shadow residual, for which the plain inner product with a vector is the weighted one of r.
template <class Scalar, class Device>
void make_shadow(const Vector<Scalar, Device>& r, RowWeights<Scalar> weights, const Vector<Scalar, Device>& shadow) {
  weigh(weights, false, r, shadow);
  if (weights.is_scaled) weigh(weights, false, shadow, shadow);
}

}  // namespace detail::bicgstab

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
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress) const {
    using namespace detail::bicgstab;
    const auto [shadow, p, v, z, t] = this->template work<5>();
    const auto weights = progress.weights;
    make_shadow(r, weights, shadow);
    copy(r, p);
    detail::Recurrence passes(r, progress, Scalars<Value>{progress, 1, patience_for(r.size())});
    while (true) {
      this->precondition(p, z);
      passes.multiply("spargo::bicgstab::alpha", this->matrix(), z, v, Alpha<Scalar>{shadow.data()});
      passes.run("spargo::bicgstab::first_half", FirstHalf<Scalar>{z.data(), v.data(), x.data(), r.data(), weights});
      if (!passes.goes_on()) return progress.reason;

      this->precondition(r, z);
      passes.multiply("spargo::bicgstab::omega", this->matrix(), z, t, Omega<Scalar>{r.data(), weights});
      passes.run("spargo::bicgstab::second_half",
                 SecondHalf<Scalar>{z.data(), t.data(), shadow.data(), x.data(), r.data(), weights});
      passes.run("spargo::bicgstab::direction", Turn<Scalar>{r.data(), v.data(), p.data()});
      if (!passes.goes_on()) return progress.reason;
    }
  }
};

SPARGO_KRYLOV_DEDUCTION(Bicgstab);

}  // namespace spargo
