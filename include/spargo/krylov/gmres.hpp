#pragma once

#include <span>
#include <spargo/krylov/arnoldi.hpp>
#include <spargo/krylov/krylov_solver.hpp>
#include <utility>
#include <vector>

namespace spargo {
namespace detail {

/// Restarted GMRES, preconditioned from the right. The flexible form also keeps the preconditioned basis.
/// It is the careful form of the plain one, whose x is wrong if the preconditioner is not linear enough.
/// A `Method` may have its own `build_basis`.
template <class Method, class Op, class Preconditioner, bool IsFlexible>
class GmresSolver : public KrylovSolver<Method, Op, Preconditioner> {
  using Base = KrylovSolver<Method, Op, Preconditioner>;
  using Scalar = typename Op::scalar_type;
  using Value = DoubleOf<Scalar>;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;

 protected:
  using Basis = Arnoldi<Scalar, typename Op::device_type>;

  /// Extends the basis until the run is over or has to restart.
  void build_basis(Basis& arnoldi, Progress<Scalar>& progress) const {
    for (int k = 0; k < this->options().restart; ++k) {
      const V w = basis(k + 1);
      expand(basis(k), preconditioned(k), w, progress.weights);
      std::vector<Value> overlaps = arnoldi.local_overlaps(w);
      w.communicator().sum_each(std::span(overlaps));
      if (!extend(arnoldi, w, overlaps, progress)) return;
    }
  }

  /// z = M v and w = A z, for a v and a w with weighted rows.
  void expand(const V& v, const V& z, const V& w, RowWeights<Scalar> weights) const {
    apply_preconditioner(v, z, weights);
    this->matrix().apply(z, w);
    if (weights.is_scaled) weigh(weights, false, w, w);
  }

  /// Takes w into the basis, and returns whether more can follow.
  static bool extend(Basis& arnoldi, const V& w, const std::vector<Value>& overlaps, Progress<Scalar>& progress) {
    const auto outcome = arnoldi.extend(w, overlaps);
    if (outcome == Basis::Outcome::singular) progress.stop(Reason::breakdown);
    return outcome == Basis::Outcome::extended && !progress.step(arnoldi.residual());
  }

  [[nodiscard]] V scratch() const { return this->work(0); }
  [[nodiscard]] V basis(int k) const { return this->work(is_flexible() ? 1 + 2 * k : 2 + k); }
  [[nodiscard]] V preconditioned(int k) const { return this->work(is_flexible() ? 2 + 2 * k : 1); }

  /// y = own y + the combination of the first preconditioned vectors.
  void combine_preconditioned(double own, const V& y, std::vector<Value> factors) const {
    Columns<Scalar> columns;
    for (int j = 0; j < std::ssize(factors); ++j) columns.push_back(preconditioned(j).data());
    combine_into(y, own, columns, std::move(factors));
  }

 private:
  static constexpr bool has_careful_form = !IsFlexible;
  [[nodiscard]] bool is_flexible() const { return IsFlexible || this->is_careful(); }

  Reason iterate(const V& b, const V& x, Progress<Scalar>& progress) const {
    const V r = basis(0);
    weigh(progress.weights, false, b, r);
    for (double beta = 1;;) {
      Basis arnoldi(r, beta);
      static_cast<const Method&>(*this).build_basis(arnoldi, progress);
      add_solution(arnoldi, x, progress.weights);
      if (progress.is_over) return progress.reason;

      residual(this->matrix(), b, x, r);
      if (progress.weights.is_scaled) weigh(progress.weights, false, r, r);
      const double before = std::exchange(beta, spargo::norm(r));
      if (beta <= progress.target) return Reason::converged;
      // If only the estimate fell, the caller sees that too, and may try the careful form.
      if (!(beta < 0.9999 * before)) return arnoldi.residual() < before / 2 ? Reason::converged : Reason::stagnated;
      scale(1 / beta, r, r);
    }
  }

  void add_solution(const Basis& arnoldi, const V& x, RowWeights<Scalar> weights) const {
    const std::vector<Value> y = arnoldi.solution();
    if (y.empty()) return;
    if (is_flexible()) return combine_preconditioned(1, x, y);
    const Columns<Scalar> columns(arnoldi.basis().begin(), arnoldi.basis().begin() + std::ssize(y));
    combine_into(scratch(), 0, columns, arnoldi.from_provisional(y));
    apply_preconditioner(scratch(), preconditioned(0), weights);
    axpy(1, preconditioned(0), x);
  }

  void apply_preconditioner(const V& v, const V& z, RowWeights<Scalar> weights) const {
    if (weights.is_scaled) weigh(weights, true, v, scratch());
    this->precondition(weights.is_scaled ? scratch() : v, z);
  }
};

}  // namespace detail

/// Restarted GMRES, for any nonsingular matrix and a fixed preconditioner. Basis vectors are made as they are needed.
/// If the preconditioner proves to vary or round too much, the solve goes on as one of `Fgmres`.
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
