#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/core/hash.hpp>
#include <spargo/core/team.hpp>
#include <spargo/krylov/result.hpp>
#include <spargo/sparse/for_each_row.hpp>

// One system of a batch, as the team that solves it sees it.

namespace spargo {

/// How the solve of one system of a batch ended.
struct SystemResult {
  Reason reason = Reason::converged;  ///< why it ended
  bool is_factored = false;           ///< whether it was left to the dense LU factorisation
  int iterations = 0;                 ///< of the Krylov method
  double residual_norm = 0;           ///< norm(b - A x), recomputed from the x that is returned
  double relative_residual = 0;       ///< the same over norm(b)
  int non_finite_row = -1;  ///< the first with a NaN or an infinity in A, b or the guess, which is a breakdown

  [[nodiscard]] KOKKOS_FUNCTION bool converged() const { return reason == Reason::converged; }
};

namespace detail {

/// One row of a two-dimensional view.
template <class T>
struct StridedList {
  T* data;
  std::int64_t stride;

  KOKKOS_FORCEINLINE_FUNCTION T& operator[](std::int64_t k) const { return data[k * stride]; }
};

/// The norm of a residual, and that of its rows over their absolute sums. See `StoppingRule`.
struct ResidualNorms {
  double plain = 0;
  double scaled = 0;
};

/// The matrix and the vectors of a system, in the work space of its team. A thread touches only its own rows of a
/// vector, except in a product.
template <class Scalar, class Device, class Index, class Offset>
struct SmallSystem {
  using scalar_type = Scalar;
  static constexpr int own_vectors = 4;

  const Team<Device>& team;
  int n;
  Rows<Scalar, Index, Offset> rows;
  Scalar* vectors;
  Scalar* x = vectors;
  Scalar* r = x + n;
  Scalar* jacobi = r + n;
  Scalar* weights = jacobi + n;
  ResidualNorms goal{};  ///< of the present run of the method
  int iterations = 0;
  int max_iterations = 0;
  Reason belief = Reason::converged;

  /// The method's vector k.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Scalar* work(int k) const { return vectors + (own_vectors + k) * n; }

  /// Calls `body(i)` for every row, and returns the sum on every thread.
  template <class Sum = Nothing, class Body>
  KOKKOS_FORCEINLINE_FUNCTION Sum over_rows(const Body& body) const {
    Sum sum{};
    for (int i = team.rank(); i < n; i += team.size()) add_result(sum, body, i);
    if constexpr (!std::is_same_v<Sum, Nothing>) sum = team_sum(team, sum);
    return sum;
  }

  /// The same with `epilogue(i, (A v)[i])`.
  template <class Sum = Nothing, class Epilogue>
  KOKKOS_FORCEINLINE_FUNCTION Sum multiply_rows(const Scalar* v, const Epilogue& epilogue) const {
    team.barrier();
    const Sum sum = over_rows<Sum>([&](int i) {
      const Row<Scalar, Index> row = rows[i];
      Scalar product = 0;
      for (int k = 0; k < row.length; ++k) product += row.values[k] * v[row.column(k)];
      return epilogue(i, product);
    });
    team.barrier();
    return sum;
  }

  /// Finds the weights and the preconditioner. The absolute sum of a row stands in for a diagonal that is zero. A row
  /// that is not finite gets a weight that is not positive.
  KOKKOS_FUNCTION void scan_rows() const {
    over_rows([&](int i) {
      const Row<Scalar, Index> row = rows[i];
      Scalar diagonal = 0;
      double norm = 0;
      for (int k = 0; k < row.length; ++k) {
        norm += magnitude(row.values[k]);
        if (row.column(k) == i) diagonal += row.values[k];
      }
      weights[i] = static_cast<RealOf<Scalar>>(norm == 0 ? 1 : 1 / norm);
      jacobi[i] = diagonal == Scalar(0) ? weights[i] : Scalar(1) / diagonal;
    });
  }

  /// What row i of r adds to the squares of its two norms, and `other`.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Sums<double, 3> squares(int i, double other) const {
    return {
        {squared_magnitude(r[i]), squared_magnitude(DoubleOf<Scalar>(r[i]) * double{Kokkos::real(weights[i])}), other}};
  }

  /// x += step p and r -= step q. Returns conj(r)' M r, and sets `belief`, which is
  /// `Reason::iteration_limit` for as long as the goal is not met.
  KOKKOS_FORCEINLINE_FUNCTION double advance(DoubleOf<Scalar> step, const Scalar* p, const Scalar* q) {
    const auto sums = over_rows<Sums<double, 3>>([&, a = Scalar(step)](int i) {
      x[i] += a * p[i];
      r[i] -= a * q[i];
      return squares(i, Kokkos::real(inner(r[i], jacobi[i] * r[i])));
    });
    const bool is_met = Kokkos::sqrt(sums[0]) <= goal.plain && Kokkos::sqrt(sums[1]) <= goal.scaled;
    belief = is_met ? Reason::converged : Kokkos::isfinite(sums[0]) ? Reason::iteration_limit : Reason::breakdown;
    return sums[2];
  }

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION bool is_done() const {
    return belief != Reason::iteration_limit || iterations >= max_iterations;
  }
};

/// The stopping rule of `KrylovSolver` for a `SmallSystem`, on the device. It works with b and x times a power of two
/// that brings b near 1, and writes to the user's x only what has a smaller residual.
template <class System, class Scalar = typename System::scalar_type>
class SmallSolve {
 public:
  KOKKOS_FUNCTION SmallSolve(System& system, StridedList<const Scalar> b, StridedList<Scalar> x)
      : system_(system), b_(b), x_(x) {}

  /// `Method::iterate(system)` improves its x, given the residual r, and says why it stopped.
  template <class Method>
  KOKKOS_FUNCTION SystemResult run(double rtol, double atol) {
    const auto largest = system_.template over_rows<Largest<double>>([&](int i) {
      return Largest<double>{is_finite_row(i) ? magnitude(b_[i]) : Kokkos::Experimental::infinity_v<double>};
    });
    if (Kokkos::isinf(largest.value)) return refusal();
    if (!(largest.value > 0)) {
      system_.over_rows([&](int i) { x_[i] = 0; });
      return {};
    }
    unit_ = Kokkos::exp2(-Kokkos::max(Kokkos::logb(largest.value), -1000.0));
    const auto of_b = system_.template over_rows<Sums<double, 3>>([&](int i) {
      system_.r[i] = times(unit_, b_[i]);
      system_.x[i] = times(unit_, x_[i]);
      return system_.squares(i, 0);
    });
    atol_ = atol * unit_;
    target_ = {Kokkos::max(rtol * Kokkos::sqrt(of_b[0]), Kokkos::max(atol_, double{smallest_target})),
               10 * rtol * Kokkos::sqrt(of_b[1])};
    Verdict best = judge();
    Reason reason = Kokkos::isfinite(best.norms.plain) ? refine<Method>(best) : Reason::breakdown;
    if (reason != Reason::converged && is_inconsistent()) reason = Reason::inconsistent;
    return {reason, false, system_.iterations, best.norms.plain / unit_, best.norms.plain / Kokkos::sqrt(of_b[0])};
  }

 private:
  static constexpr double smallest_target = 1e-200;

  struct Verdict {
    ResidualNorms norms;
    ResidualNorms target;
    double excess;  ///< at most 1 if the rule is met
  };

  KOKKOS_FORCEINLINE_FUNCTION static Scalar times(double factor, Scalar value) {
    return Scalar(DoubleOf<Scalar>(value) * factor);
  }

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION bool is_finite_row(int i) const {
    return is_finite(b_[i]) && is_finite(x_[i]) && Kokkos::real(system_.weights[i]) > 0;
  }

  [[nodiscard]] KOKKOS_FUNCTION SystemResult refusal() const {
    constexpr double unknown = Kokkos::Experimental::quiet_NaN_v<double>;
    const auto row = system_.template over_rows<Smallest<int>>(
        [&](int i) { return is_finite_row(i) ? Smallest<int>{} : Smallest<int>{i}; });
    return {Reason::breakdown, false, 0, unknown, unknown, row.value < system_.n ? row.value : -1};
  }

  /// Whether the columns of A sum to zero, as a random combination of them shows, and b does not. Overwrites x.
  [[nodiscard]] KOKKOS_FUNCTION bool is_inconsistent() const {
    using Value = DoubleOf<Scalar>;
    system_.over_rows([&](int i) { system_.x[i] = static_cast<RealOf<Scalar>>(0x1p-32 * hash32(i + 1)); });
    const auto sums = system_.template multiply_rows<Sums<Value, 3>>(system_.x, [&](int i, Scalar product) {
      return Sums<Value, 3>{{Value(product), Value(1 / Kokkos::real(system_.weights[i])), Value(times(unit_, b_[i]))}};
    });
    return magnitude(sums[0]) <= epsilon<Scalar> * Kokkos::real(sums[1]) &&
           magnitude(sums[2]) > target_.plain * Kokkos::sqrt(1.0 * system_.n);
  }

  /// Recomputes r.
  [[nodiscard]] KOKKOS_FUNCTION Verdict judge() const {
    const auto sums = system_.template multiply_rows<Sums<double, 3>>(system_.x, [&](int i, Scalar product) {
      system_.r[i] = times(unit_, b_[i]) - product;
      return system_.squares(i, squared_magnitude(system_.x[i]));
    });
    const ResidualNorms norms{Kokkos::sqrt(sums[0]), Kokkos::sqrt(sums[1])};
    const double rounding = 8 * epsilon<Scalar> * Kokkos::sqrt(sums[2]);
    const ResidualNorms target{target_.plain,
                               Kokkos::max(target_.scaled, Kokkos::max(rounding, double{smallest_target}))};
    const double plain_excess = norms.plain / target.plain;
    const double scaled_excess = norms.plain <= atol_ ? 0 : norms.scaled / target.scaled;
    return {norms, target, scaled_excess > plain_excess ? scaled_excess : plain_excess};
  }

  /// Runs the method, and again for as long as the recomputed residual disagrees with it and still falls.
  template <class Method>
  KOKKOS_FUNCTION Reason refine(Verdict& best) {
    for (double aim = 1; !(best.excess <= 1); aim = 0.5) {
      if (system_.iterations >= system_.max_iterations) return Reason::iteration_limit;
      constexpr double reachable = epsilon<Scalar> / 8;
      system_.goal = {Kokkos::max(aim * best.target.plain, reachable * best.norms.plain),
                      Kokkos::max(aim * best.target.scaled, reachable * best.norms.scaled)};
      const Reason belief = Method::iterate(system_);
      const Verdict next = judge();
      const double ratio = next.excess / best.excess;
      if (ratio < 1) {
        system_.over_rows([&](int i) { x_[i] = times(1 / unit_, system_.x[i]); });
        best = next;
      }
      if (best.excess <= 1) break;
      const bool may_go_on = belief == Reason::converged || belief == Reason::breakdown;
      if (!may_go_on || !(ratio < 0.75)) return belief == Reason::converged ? Reason::stagnated : belief;
    }
    return Reason::converged;
  }

  System& system_;
  StridedList<const Scalar> b_;
  StridedList<Scalar> x_;
  double unit_ = 1;
  double atol_ = 0;
  ResidualNorms target_;
};

}  // namespace detail
}  // namespace spargo
