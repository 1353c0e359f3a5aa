#pragma once

#include <KokkosBatched_Getrf.hpp>
#include <KokkosBatched_Getrs.hpp>
#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/krylov/batched_system.hpp>
#include <spargo/krylov/progress.hpp>

// The methods that a team runs on a `SmallSystem`. Each names the scalars of work space that it needs for order n.
//
// The factorisation is that of Kokkos Kernels' batched layer, but the Krylov methods are not. Its CG has no
// preconditioner and no count of iterations, and does not start on a residual below the tolerance in absolute terms;
// its GMRES does not restart. benchmarks/many_systems.cpp also measures both to be slower than these.

namespace spargo::detail {

/// Conjugate gradients with Jacobi.
struct SmallCg {
  static constexpr const char* label = "spargo::batch::cg";
  static std::int64_t work_size(std::int64_t n) { return 2 * n; }

  template <class System, class Scalar = typename System::scalar_type>
  KOKKOS_FUNCTION static Reason iterate(System& s) {
    Scalar* p = s.work(0);
    Scalar* q = s.work(1);
    double rz = s.template over_rows<double>([&](int i) {
      p[i] = s.jacobi[i] * s.r[i];
      return Kokkos::real(inner(s.r[i], p[i]));
    });
    while (true) {
      const double alpha = rz / s.template multiply_rows<double>(p, [&](int i, Scalar product) {
        q[i] = product;
        return Kokkos::real(inner(p[i], product));
      });
      if (!Kokkos::isfinite(alpha)) return Reason::breakdown;
      if (alpha <= 0) return Reason::indefinite_matrix;
      const double next_rz = s.advance(alpha, p, q);
      ++s.iterations;
      if (s.is_done()) return s.belief;
      const auto beta = static_cast<RealOf<Scalar>>(next_rz / rz);
      s.over_rows([&](int i) { p[i] = s.jacobi[i] * s.r[i] + beta * p[i]; });
      rz = next_rz;
    }
  }
};

/// BiCGStab with Jacobi from the right, in the inner product of the scaled rows.
struct SmallBicgstab {
  static constexpr const char* label = "spargo::batch::bicgstab";
  static std::int64_t work_size(std::int64_t n) { return 5 * n; }

  template <class System, class Scalar = typename System::scalar_type>
  KOKKOS_FUNCTION static Reason iterate(System& s) {
    using Value = DoubleOf<Scalar>;
    using Pair = Sums<Value, 2>;
    Scalar* shadow = s.work(0);
    Scalar* p = s.work(1);
    Scalar* v = s.work(2);
    Scalar* z = s.work(3);
    Scalar* t = s.work(4);
    const auto with_shadow = [&](int i, Scalar value) { return inner(shadow[i], s.weights[i] * value); };
    Value rho = s.template over_rows<Value>([&](int i) {
      p[i] = s.r[i];
      shadow[i] = s.weights[i] * s.r[i];
      return with_shadow(i, s.r[i]);
    });
    while (true) {
      s.over_rows([&](int i) { z[i] = s.jacobi[i] * p[i]; });
      const Value alpha = rho / s.template multiply_rows<Value>(
                                    z, [&](int i, Scalar product) { return with_shadow(i, v[i] = product); });
      if (!is_usable(alpha)) return Reason::breakdown;
      s.advance(alpha, z, v);
      ++s.iterations;
      if (s.belief != Reason::iteration_limit) return s.belief;

      s.over_rows([&](int i) { z[i] = s.jacobi[i] * s.r[i]; });
      const Pair dots = s.template multiply_rows<Pair>(z, [&](int i, Scalar product) {
        t[i] = product;
        const Scalar weighted = s.weights[i] * product;
        return Pair{{inner(weighted, s.weights[i] * s.r[i]), inner(weighted, weighted)}};
      });
      const Value omega = dots[0] / Kokkos::real(dots[1]);
      if (!is_usable(omega)) return Reason::breakdown;
      s.advance(omega, z, t);
      if (s.is_done()) return s.belief;

      const Value next_rho = s.template over_rows<Value>([&](int i) { return with_shadow(i, s.r[i]); });
      const Scalar beta(next_rho / rho * (alpha / omega));
      s.over_rows([&](int i) { p[i] = s.r[i] + beta * (p[i] - Scalar(omega) * v[i]); });
      rho = next_rho;
    }
  }
};

/// Dense LU with partial pivoting, of the scaled rows. The pivoted routines are for one thread.
struct SmallLu {
  static constexpr const char* label = "spargo::batch::lu";
  static constexpr int largest_order = 4096;  ///< that the routine's stack on a GPU is made for
  static std::int64_t work_size(std::int64_t n) { return (2 + n) * n; }

  template <class System, class Scalar = typename System::scalar_type>
  KOKKOS_FUNCTION static Reason iterate(System& s) {
    using namespace KokkosBatched;
    const Kokkos::View<Scalar*, Kokkos::LayoutRight, Kokkos::AnonymousSpace> step(s.work(0), s.n);
    const Kokkos::View<int*, Kokkos::LayoutRight, Kokkos::AnonymousSpace> pivots(reinterpret_cast<int*>(s.work(1)),
                                                                                 s.n);
    const Kokkos::View<Scalar**, Kokkos::LayoutRight, Kokkos::AnonymousSpace> dense(s.work(2), s.n, s.n);
    s.over_rows([&](int i) {
      const auto row = s.rows[i];
      for (int j = 0; j < s.n; ++j) dense(i, j) = 0;
      for (int k = 0; k < row.length; ++k) dense(i, row.column(k)) += s.weights[i] * row.values[k];
      step(i) = s.weights[i] * s.r[i];
    });
    s.team.barrier();
    const int zero_pivot = s.team.rank() == 0 ? SerialGetrf<Algo::Getrf::Unblocked>::invoke(dense, pivots) : 0;
    if (team_sum(s.team, zero_pivot) != 0) return Reason::breakdown;
    if (s.team.rank() == 0) SerialGetrs<Trans::NoTranspose, Algo::Getrs::Unblocked>::invoke(dense, pivots, step);
    s.team.barrier();
    s.over_rows([&](int i) { s.x[i] += step(i); });
    return Reason::converged;
  }
};

}  // namespace spargo::detail
