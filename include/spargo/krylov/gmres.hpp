#pragma once

#include <cmath>
#include <optional>
#include <spargo/krylov/krylov_solver.hpp>
#include <spargo/krylov/least_squares.hpp>
#include <vector>

namespace spargo {
namespace detail {

/// Restarted GMRES, preconditioned from the right. The flexible form also keeps the preconditioned basis.
template <class Method, class Op, class Preconditioner, bool IsFlexible>
class GmresSolver : public KrylovSolver<Method, Op, Preconditioner> {
  using Base = KrylovSolver<Method, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using Value = DoubleOf<Scalar>;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;

 private:
  Reason iterate(const V& b, const V& x, Progress<Scalar>& progress) {
    const V r = this->vector(basis_, 0);
    weigh(progress.weights, false, b, r);
    for (double beta = 1;;) {
      if (const auto reason = cycle(beta, x, progress)) return *reason;
      residual(this->matrix(), b, x, r);
      if (progress.weights.is_scaled) weigh(progress.weights, false, r, r);
      const double before = std::exchange(beta, spargo::norm(r));
      if (beta <= progress.target) return Reason::converged;
      if (!(beta < 0.9999 * before)) return Reason::stagnated;
      scale(1 / beta, r, r);
    }
  }

  /// One cycle from the normalised residual in the first basis vector. Returns nothing if it ends in a restart.
  std::optional<Reason> cycle(double beta, const V& x, Progress<Scalar>& progress) {
    HessenbergLeastSquares<Value> problem(beta);
    std::optional<Reason> reason;
    for (int k = 0; k < this->options().restart && !reason; ++k) {
      const V z = IsFlexible ? this->vector(preconditioned_, k) : this->work(0);
      const V w = this->vector(basis_, k + 1);
      apply_preconditioner(basis_[k], z, progress.weights);
      this->matrix().apply(z, w);
      if (progress.weights.is_scaled) weigh(progress.weights, false, w, w);
      const auto [column, length] = orthogonalize(basis_.first(k + 1), w);
      reason = problem.append(column, length) ? progress.step(problem.residual()) : Reason::breakdown;
      if (!reason) scale(1 / length, w, w);
    }

    if constexpr (IsFlexible) {
      add_combination(1, preconditioned_.first(problem.size()), problem.solution(), x);
    } else {
      const V sum = this->work(1);
      fill(sum, 0);
      add_combination(1, basis_.first(problem.size()), problem.solution(), sum);
      apply_preconditioner(sum, this->work(0), progress.weights);
      axpy(1, this->work(0), x);
    }
    return reason;
  }

  /// Classical Gram-Schmidt, which needs few reductions, repeated once if it cancelled much of w.
  static std::pair<std::vector<Value>, double> orthogonalize(const MultiVector<Scalar, typename Op::device_type>& basis,
                                                             const V& w) {
    std::vector<Value> column = dots(basis, w);
    add_combination(-1, basis, column, w);
    const double length = spargo::norm(w);
    double removed = 0;
    for (const Value& coefficient : column) removed = std::hypot(removed, magnitude(coefficient));
    if (length > 0.1 * removed) return {column, length};

    const std::vector<Value> correction = dots(basis, w);
    add_combination(-1, basis, correction, w);
    for (std::size_t j = 0; j < column.size(); ++j) column[j] += correction[j];
    return {column, spargo::norm(w)};
  }

  void apply_preconditioner(const V& v, const V& z, RowWeights<Scalar> weights) {
    if (weights.is_scaled) weigh(weights, true, v, this->work(1));
    this->precondition(weights.is_scaled ? this->work(1) : v, z);
  }

  MultiVector<Scalar, typename Op::device_type> basis_;
  MultiVector<Scalar, typename Op::device_type> preconditioned_;
};

}  // namespace detail

/// Restarted GMRES, for any nonsingular matrix and a fixed preconditioner. Basis vectors are made as they are needed.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class Gmres : public detail::GmresSolver<Gmres<Op, Preconditioner>, Op, Preconditioner, false> {
 public:
  using detail::GmresSolver<Gmres, Op, Preconditioner, false>::GmresSolver;
  static constexpr const char* label = "GMRES";
};

/// Saad's flexible GMRES, whose preconditioner may change between iterations, as an inner solver does, or be rounded to
/// low precision, as `Amg` is. It takes twice the memory.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class Fgmres : public detail::GmresSolver<Fgmres<Op, Preconditioner>, Op, Preconditioner, true> {
 public:
  using detail::GmresSolver<Fgmres, Op, Preconditioner, true>::GmresSolver;
  static constexpr const char* label = "flexible GMRES";
};

SPARGO_KRYLOV_DEDUCTION(Gmres);
SPARGO_KRYLOV_DEDUCTION(Fgmres);

}  // namespace spargo
