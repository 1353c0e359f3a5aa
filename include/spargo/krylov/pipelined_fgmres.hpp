#pragma once

#include <cmath>
#include <span>
#include <spargo/krylov/gmres.hpp>
#include <utility>
#include <vector>

namespace spargo {

/// The flexible GMRES of Sanan, Schnepp and May, whose one reduction an iteration travels during the next
/// preconditioner and product. These cannot wait for the next basis vector, so they take w less a shift, and their
/// results follow w through Gram-Schmidt afterwards. That takes twice the vector work of `Fgmres`.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class PipelinedFgmres : public detail::GmresSolver<PipelinedFgmres<Op, Preconditioner>, Op, Preconditioner, true> {
  using Base = detail::GmresSolver<PipelinedFgmres, Op, Preconditioner, true>;
  using Scalar = typename Op::scalar_type;
  using Value = DoubleOf<Scalar>;
  using V = typename Op::vector_type;
  friend Base;

 public:
  using Base::Base;
  static constexpr const char* label = "pipelined flexible GMRES";

 private:
  /// It ends early, for a restart that replaces the residual, once the recurrence has cost half the digits.
  void build_basis(typename Base::Basis& arnoldi, detail::Progress<Scalar>& progress) const {
    this->expand(this->basis(0), this->preconditioned(0), this->basis(1), progress.weights);
    Value shift = dot(this->basis(0), this->basis(1));
    std::vector<Value> errors = {1};  // what becomes of one in the first preconditioned vector
    for (int k = 0; magnitude(errors.back()) < 1 / std::sqrt(epsilon<Scalar>); ++k) {
      const V w = this->basis(k + 1);
      const bool is_last = k + 1 == this->options().restart;
      std::vector<Value> overlaps = arnoldi.local_overlaps(w);
      w.communicator().sum_each_during(std::span(overlaps), [&] {
        if (is_last) return;
        combine(1, w, Scalar(-shift), this->basis(k), this->scratch());
        this->expand(this->scratch(), this->preconditioned(k + 1), this->basis(k + 2), progress.weights);
      });
      if (!Base::extend(arnoldi, w, overlaps, progress) || is_last) return;

      std::vector<Value> factors = arnoldi.column(k);
      const double length = Kokkos::real(factors.back());
      factors.pop_back();
      factors[k] -= std::exchange(shift, factors[k]);
      Value error = 0;
      for (int j = 0; j <= k; ++j) {
        factors[j] /= -length;
        error += factors[j] * errors[j];
      }
      errors.push_back(error);
      this->combine_preconditioned(1 / length, this->preconditioned(k + 1), factors);
      detail::combine_into(this->basis(k + 2), 1 / length, arnoldi.basis(), arnoldi.image(factors));
    }
  }
};

SPARGO_KRYLOV_DEDUCTION(PipelinedFgmres);

}  // namespace spargo
