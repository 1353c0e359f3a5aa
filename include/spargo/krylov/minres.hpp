#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/krylov/conjugation.hpp>
#include <spargo/krylov/krylov_solver.hpp>
#include <spargo/krylov/recurrence.hpp>
#include <utility>

namespace spargo {
namespace detail::minres {

/// Lanczos vectors are orthonormal in conj(v)' M v / unit, so that they have the size of r whatever that of M is.
/// They are stored without being divided by their lengths.
struct Scalars : Tally {
  Definiteness last{};
  double unit = 0;
  double alpha = 0;
  double length = 1;
  double last_length = 1;
  double cosine = -1;  ///< of the latest rotation
  double sine = 0;
  double above[2] = {};       ///< the triangular factor's column, over its diagonal
  double next_above[2] = {};  ///< the next column, as far as it is rotated
  double diagonal = 0;
  double step = 0;
  double remainder = 1;  ///< the residual in the norm of M
};

/// The unit of the inner product, conj(r)' z.
template <class Scalar>
struct Unit {
  using Sum = double;
  static constexpr double streams = 2;
  const Scalar *u, *v;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars& /*unused*/, int i) const {
    return Kokkos::real(inner(u[i], v[i]));
  }
  KOKKOS_FUNCTION static void conclude(Scalars& c, double dot) {
    c.unit = dot;
    c.last.accept(dot, 1, c);
  }
};

/// The diagonal of the Lanczos matrix, from conj(z)' A z.
template <class Scalar>
struct Alpha {
  using Sum = double;
  static constexpr double streams = 2;
  const Scalar* z;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars& /*unused*/, int i, Scalar Az) const {
    return Kokkos::real(inner(z[i], Az));
  }
  KOKKOS_FUNCTION static void conclude(Scalars& c, double dot) { c.alpha = dot / c.unit; }
};

/// The next Lanczos vector, in the place of the one before v.
template <class Scalar>
struct Lanczos {
  using Sum = Nothing;
  static constexpr double streams = 4;
  const Scalar *Az, *v;
  Scalar* other;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars& c, int i) const {
    using Real = RealOf<Scalar>;
    other[i] = Az[i] - Real(c.alpha / c.length) * v[i] - Real(c.length / c.last_length) * other[i];
    return {};
  }
};

/// The length of the next Lanczos vector, and the rotation that takes it out of the matrix.
template <class Scalar>
struct Rotate : Unit<Scalar> {
  KOKKOS_FUNCTION static void conclude(Scalars& c, double dot) {
    if (dot != 0 && !c.last.accept(dot, 1, c)) return;
    c.last_length = c.length;
    c.length = Kokkos::sqrt(dot / c.unit);
    const double pivot = c.sine * c.next_above[0] - c.cosine * c.alpha;
    c.above[0] = c.cosine * c.next_above[0] + c.sine * c.alpha;
    c.above[1] = c.next_above[1];
    c.next_above[0] = -c.cosine * c.length;
    c.next_above[1] = c.sine * c.length;
    c.diagonal = Kokkos::hypot(pivot, c.length);
    if (!(c.diagonal > 0)) return c.stop(Reason::breakdown);
    c.cosine = pivot / c.diagonal;
    c.sine = c.length / c.diagonal;
    c.step = c.cosine * c.remainder;
    c.remainder *= c.sine;
  }
};

/// The next direction, in the place of the one before d; x and r; and z = M v for the next v, normalised.
template <class Scalar>
struct Update {
  using Sum = double;
  static constexpr double streams = 11;
  const Scalar *v, *Mv, *d;
  Scalar *other_d, *z, *x, *r;
  RowWeights<Scalar> weights;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars& c, int i) const {
    using Real = RealOf<Scalar>;
    const Scalar next_d = Real(1 / c.diagonal) * (z[i] - Real(c.above[0]) * d[i] - Real(c.above[1]) * other_d[i]);
    const Scalar next_r = Real(c.sine * c.sine) * r[i] - Real(c.step / c.diagonal) * v[i];
    const Scalar next_z = Real(1 / c.length) * Mv[i];
    x[i] += Real(c.step) * next_d;
    other_d[i] = next_d;
    z[i] = next_z;
    return weights.square(i, r[i] = next_r);
  }
  KOKKOS_FUNCTION static void conclude(Scalars& c, double squares) {
    c.count(Kokkos::sqrt(squares));
    c.restart_if_stalled();
  }
};

}  // namespace detail::minres

/// The minimal residual method of Paige and Saunders, for any Hermitian matrix and a definite preconditioner M. It
/// minimises conj(r)' M r, and carries r along to stop by the common rule.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class Minres : public detail::KrylovSolver<Minres<Op, Preconditioner>, Op, Preconditioner> {
  using Base = detail::KrylovSolver<Minres, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;
  static constexpr const char* label = "MINRES";

 private:
  Reason iterate(const V& r, const V& x, detail::Progress<Scalar>& progress) const {
    using namespace detail::minres;
    auto [v, other_v, z, y, d, other_d] = this->template work<6>();
    for (const V& unset : {other_v, d, other_d}) fill(unset, 0);
    copy(r, v);
    this->precondition(v, z);
    detail::Recurrence passes(r, progress, Scalars{progress});
    passes.run("spargo::minres::unit", Unit<Scalar>{v.data(), z.data()});
    do {
      passes.multiply("spargo::minres::alpha", this->matrix(), z, y, Alpha<Scalar>{z.data()});
      passes.run("spargo::minres::lanczos", Lanczos<Scalar>{y.data(), v.data(), other_v.data()});
      std::swap(v, other_v);
      this->precondition(v, y);
      passes.run("spargo::minres::rotate", Rotate<Scalar>{{v.data(), y.data()}});
      passes.run("spargo::minres::update", Update<Scalar>{v.data(), y.data(), d.data(), other_d.data(), z.data(),
                                                          x.data(), r.data(), progress.weights});
      std::swap(d, other_d);
    } while (passes.goes_on());
    return progress.reason;
  }
};

SPARGO_KRYLOV_DEDUCTION(Minres);

}  // namespace spargo
