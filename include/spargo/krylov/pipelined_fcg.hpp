#pragma once

#include <spargo/krylov/pipelined_cg.hpp>

namespace spargo {

/// The pipelined form of `Fcg`, after Sanan, Schnepp and May. It keeps four vectors for each direction.
template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner = Identity>
class PipelinedFcg : public detail::PipelinedCgSolver<PipelinedFcg<Op, Preconditioner>, Op, Preconditioner> {
 public:
  using detail::PipelinedCgSolver<PipelinedFcg, Op, Preconditioner>::PipelinedCgSolver;
  static constexpr const char* label = "pipelined flexible CG";

  /// How many directions it keeps.
  [[nodiscard]] int directions() const { return this->options().directions; }
};

SPARGO_KRYLOV_DEDUCTION(PipelinedFcg);

}  // namespace spargo
