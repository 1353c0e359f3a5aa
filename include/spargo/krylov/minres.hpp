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
///
/// The entry above the diagonal of the Lanczos matrix is measured, not taken from symmetry. A preconditioner that is
/// rounded to low precision has too little of that where coefficients jump, and the textbook form then stalls.
struct Scalars : Tally {
  Definiteness last{};
  double unit = 0;
  double alpha = 0;
  double beta = 0;  ///< above alpha
  double length = 1;
  double last_length = 1;
  double cosine = -1;  ///< of the latest rotation
  double sine = 0;
  double above[2] = {};       ///< the triangular factor's column, over its diagonal
  double next_above[2] = {};  ///< what the rotation before the latest makes of a beta of 1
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

/// The column of the Lanczos matrix, by modified Gram-Schmidt of A z against the vector before v, and then v.
template <class Scalar>
struct Column {
  using Sum = Sums<double, 3>;
  static constexpr double streams = 4;
  const Scalar *z, *last_z, *last_v;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars& /*unused*/, int i, Scalar Az) const {
    return {{Kokkos::real(inner(last_z[i], Az)), Kokkos::real(inner(z[i], Az)), Kokkos::real(inner(z[i], last_v[i]))}};
  }
  KOKKOS_FUNCTION static void conclude(Scalars& c, const Sum& dots) {
    c.beta = dots[0] / c.unit;
    c.alpha = dots[1] / c.unit - c.beta / c.last_length * (dots[2] / c.unit);
  }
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
    other[i] = Az[i] - Real(c.alpha / c.length) * v[i] - Real(c.beta / c.last_length) * other[i];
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
    const double rotated = c.next_above[0] * c.beta;
    const double pivot = c.sine * rotated - c.cosine * c.alpha;
    c.above[0] = c.cosine * rotated + c.sine * c.alpha;
    c.above[1] = c.next_above[1] * c.beta;
    c.next_above[0] = -c.cosine;
    c.next_above[1] = c.sine;
    c.diagonal = Kokkos::hypot(pivot, c.length);
    if (!(c.diagonal > 0)) return c.stop(Reason::breakdown);
    c.cosine = pivot / c.diagonal;
    c.sine = c.length / c.diagonal;
    c.step = c.cosine * c.remainder;
    c.remainder *= c.sine;
  }
};

/// x and r; and in the places of the ones before, the next direction and the next z = M v, normalised.
template <class Scalar>
struct Update {
  using Sum = double;
  static constexpr double streams = 11;
  const Scalar *v, *Mv, *d, *z;
  Scalar *other_d, *other_z, *x, *r;
  RowWeights<Scalar> weights;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Scalars& c, int i) const {
    using Real = RealOf<Scalar>;
    const Scalar next_d = Real(1 / c.diagonal) * (z[i] - Real(c.above[0]) * d[i] - Real(c.above[1]) * other_d[i]);
    const Scalar next_r = Real(c.sine * c.sine) * r[i] - Real(c.step / c.diagonal) * v[i];
    const Scalar next_z = Real(1 / c.length) * Mv[i];
    x[i] += Real(c.step) * next_d;
    other_d[i] = next_d;
    other_z[i] = next_z;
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
    auto [v, other_v, z, other_z, y, d, other_d] = this->template work<7>();
    for (const V& unset : {other_v, other_z, d, other_d}) fill(unset, 0);
    copy(r, v);
    this->precondition(v, z);
    detail::Recurrence passes(r, progress, Scalars{progress});
    passes.run("spargo::minres::unit", Unit<Scalar>{v.data(), z.data()});
    do {
      passes.multiply("spargo::minres::column", this->matrix(), z, y,
                      Column<Scalar>{z.data(), other_z.data(), other_v.data()});
      passes.run("spargo::minres::lanczos", Lanczos<Scalar>{y.data(), v.data(), other_v.data()});
      std::swap(v, other_v);
      this->precondition(v, y);
      passes.run("spargo::minres::rotate", Rotate<Scalar>{{v.data(), y.data()}});
      passes.run("spargo::minres::update", Update<Scalar>{v.data(), y.data(), d.data(), z.data(), other_d.data(),
                                                          other_z.data(), x.data(), r.data(), progress.weights});
      std::swap(d, other_d);
      std::swap(z, other_z);
    } while (passes.goes_on());
    return progress.reason;
  }
};

SPARGO_KRYLOV_DEDUCTION(Minres);

}  // namespace spargo
