#pragma once

#include <concepts>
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

/// A preconditioner that also has `update(A)` and `solve(b, x)`.
template <class S, class Matrix>
concept UpdatableSolver = PreconditionerFor<S, typename Matrix::vector_type> &&
    requires(S& solver, const Matrix& A, const typename Matrix::vector_type& x) {
  solver.update(A);
  { solver.solve(x, x) } -> std::same_as<SolveResult>;
};

/// Any solver for a `Matrix`, without its type. It has `apply`, `update`, `name` and `describe` too. Copies share it.
template <CrsMatrixType Matrix>
class AnySolver : public AnyPreconditioner<Matrix> {
 public:
  using vector_type = typename Matrix::vector_type;

  template <class S>
  requires(!std::same_as<S, AnySolver> && UpdatableSolver<S, Matrix>)
      AnySolver(S solver)  // NOLINT(google-explicit-constructor)
      : AnyPreconditioner<Matrix>(std::move(solver)), solve_(&solve_as<S>) {}

  /// Solves A x = b, starting from the x that is given. Collective.
  SolveResult solve(const vector_type& b, const vector_type& x) const { return solve_(*this, b, x); }

 private:
  template <class S>
  static SolveResult solve_as(const AnySolver& any, const vector_type& b, const vector_type& x) {
    return any.template target<S>()->solve(b, x);
  }

  SolveResult (*solve_)(const AnySolver&, const vector_type&, const vector_type&);
};

}  // namespace spargo
