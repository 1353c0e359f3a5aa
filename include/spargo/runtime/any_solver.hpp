#pragma once

#include <concepts>
#include <memory>
#include <optional>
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
  Monitor monitor{};                              ///< hears of every iteration
  int block_size = 1;                             ///< the unknowns of a node; the default of the option `block-size`
  Vector<RealOf<Scalar>, Device> coordinates{};   ///< of the nodes of a solid, interleaved like its displacements
  MultiVector<Scalar, Device> near_null_space{};  ///< for multigrid; if empty, the rigid-body modes of `coordinates`
  MultiVector<Scalar, Device> null_space{};       ///< what a singular A maps to zero; constants need no naming
};

/// The hints for a system with a `Matrix`.
template <class Matrix>
using HintsFor = SystemHints<typename Matrix::scalar_type, typename Matrix::device_type>;

/// A preconditioner that also has `update(A)` and `solve(b, x)`.
template <class S, class Matrix>
concept UpdatableSolver = PreconditionerFor<S, typename Matrix::vector_type> &&
    requires(S& solver, const Matrix& A, const typename Matrix::vector_type& x) {
  solver.update(A);
  { solver.solve(x, x) } -> std::same_as<SolveResult>;
};

/// Refers to the options that all iterative solvers have, which are those of `KrylovOptions` with the same names.
struct SolverLimits {
  std::optional<double>& rtol;  ///< the residual norm to reach, over that of b
  double& atol;                 ///< a residual norm that is small enough whatever b is
  int& max_iterations;          ///< of one solve
};

namespace detail {

template <class S>
concept HasLimits = requires(S& solver) {
  SolverLimits{solver.options().rtol, solver.options().atol, solver.options().max_iterations};
};

/// Stands in for the options of a solver that has no limits.
struct UnreadLimits {
  KrylovOptions options{};
  SolverLimits limits{options.rtol, options.atol, options.max_iterations};
};

template <class S>
std::shared_ptr<SolverLimits> limits_of([[maybe_unused]] S& solver) {
  if constexpr (HasLimits<S>) {
    auto& options = solver.options();
    return std::make_shared<SolverLimits>(SolverLimits{options.rtol, options.atol, options.max_iterations});
  } else {
    const auto unread = std::make_shared<UnreadLimits>();
    return {unread, &unread->limits};
  }
}

}  // namespace detail

/// Any solver for a `Matrix`, without its type. It has `apply`, `update`, `name` and `describe` too. Copies share it.
template <CrsMatrixType Matrix>
class AnySolver : public AnyPreconditioner<Matrix> {
 public:
  using vector_type = typename Matrix::vector_type;

  /// Takes over a solver.
  template <class S>
  requires(!std::same_as<S, AnySolver> && UpdatableSolver<S, Matrix>)
      AnySolver(S solver)  // NOLINT(google-explicit-constructor)
      : AnyPreconditioner<Matrix>(std::move(solver)),
        solve_(&solve_as<S>),
        limits_(detail::limits_of(*this->template target<S>())) {}

  /// Solves A x = b, starting from the x that is given. Collective.
  SolveResult solve(const vector_type& b, const vector_type& x) const { return solve_(*this, b, x); }

  /// They may be changed between solves, as `Newton` does. A solver without them, such as `Direct`, ignores them.
  [[nodiscard]] SolverLimits& options() const { return *limits_; }

 private:
  template <class S>
  static SolveResult solve_as(const AnySolver& any, const vector_type& b, const vector_type& x) {
    return any.template target<S>()->solve(b, x);
  }

  SolveResult (*solve_)(const AnySolver&, const vector_type&, const vector_type&);
  std::shared_ptr<SolverLimits> limits_;
};

}  // namespace spargo
