#pragma once

#include <spargo/dense/multi_vector.hpp>
#include <spargo/krylov/options.hpp>
#include <spargo/krylov/result.hpp>
#include <spargo/precond/factory.hpp>
#include <utility>

namespace spargo {

/// What a program knows about its system and text cannot say. It reaches the outermost solver, that one's `pc`, that
/// one's `pc` and so on, which all work on the same matrix. Only the outermost gets the monitor.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
struct SystemHints {
  Monitor monitor{};
  int block_size = 1;                             ///< the unknowns of a node; the default of the option `block-size`
  Vector<RealOf<Scalar>, Device> coordinates{};   ///< of the nodes of a solid, interleaved like its displacements
  MultiVector<Scalar, Device> near_null_space{};  ///< for multigrid; if empty, the rigid-body modes of `coordinates`
  MultiVector<Scalar, Device> null_space{};       ///< what a singular A maps to zero; constants need no naming
};

template <class Matrix>
using HintsFor = SystemHints<typename Matrix::scalar_type, typename Matrix::device_type>;

/// A solver that was composed at run time. It is a preconditioner too, with `apply`, `update`, `name` and `describe`.
/// Copies share it.
template <CrsMatrixType Matrix>
class AnySolver : public AnyPreconditioner<Matrix> {
 public:
  using vector_type = typename Matrix::vector_type;
  /// Calls `solve` on what its first argument holds.
  using Solve = SolveResult (*)(const AnyPreconditioner<Matrix>&, const vector_type&, const vector_type&);

  AnySolver(AnyPreconditioner<Matrix> held, Solve call) : AnyPreconditioner<Matrix>(std::move(held)), solve_(call) {}

  /// Solves A x = b, starting from the x that is given. Collective.
  SolveResult solve(const vector_type& b, const vector_type& x) const { return solve_(*this, b, x); }

 private:
  Solve solve_;
};

}  // namespace spargo
