#pragma once

#include <spargo/direct/direct.hpp>
#include <spargo/direct/equilibration.hpp>
#include <spargo/direct/matching.hpp>
#include <spargo/krylov/cr.hpp>
#include <spargo/krylov/fcg.hpp>
#include <spargo/krylov/minres.hpp>
#include <spargo/krylov/pipelined_bicgstab.hpp>
#include <spargo/krylov/pipelined_cg.hpp>
#include <spargo/krylov/pipelined_cr.hpp>
#include <spargo/krylov/pipelined_fcg.hpp>
#include <spargo/krylov/pipelined_fgmres.hpp>
#include <spargo/krylov/richardson.hpp>
#include <spargo/krylov/single_reduction_cg.hpp>
#include <spargo/precond/block_jacobi.hpp>
#include <spargo/precond/gauss_seidel.hpp>
#include <spargo/precond/line_solver.hpp>
#include <spargo/runtime/krylov_pair.hpp>
#include <spargo/runtime/registry.hpp>
#include <spargo/runtime/solver.hpp>

// The names under which options find Spargo's methods.

namespace spargo {
namespace detail {

/// An options aggregate and an inner method that it does not hold itself. `Base` may be `NoOptions`.
template <class Base, class Matrix>
struct WithInner : Base {
  FactoryFor<Matrix> inner{};

  template <class List>
  void fields(List& list) {
    Base::fields(list);
    list("inner", inner, "The preconditioner of the rescaled matrix; by default ILU(0)");
  }

  [[nodiscard]] auto around(const Rescaling<Matrix>& rescaling) const {
    const Matrix& B = rescaling.matrix();
    return Rescaled(rescaling, inner ? inner.make(B) : AnyPreconditioner<Matrix>(Ilu(B)));
  }
};

template <class Matrix>
struct ChebyshevText : ChebyshevOptions {
  FactoryFor<Matrix> pc{};

  template <class List>
  void fields(List& list) {
    ChebyshevOptions::fields(list);
    list("pc", pc, "The M of the polynomial in M A; by default Jacobi");
  }
};

template <class Matrix>
struct SchwarzText : Schwarz<Matrix>::Options {
  template <class List>
  void fields(List& list) {
    Schwarz<Matrix>::Options::fields(list);
    list("local", this->local, "The solver of the subdomains; by default ILU(0)");
  }
};

template <class Matrix>
struct FieldSplitText : FieldSplit<Matrix>::Options {
  template <class List>
  void fields(List& list) {
    FieldSplit<Matrix>::Options::fields(list);
    list("field", this->solvers, "The solver of field N, from 0; by default ILU(0)");
  }
};

struct BlockJacobiText {
  int block_size = 1;

  template <class List>
  void fields(List& list) {
    list("block-size", block_size, "The unknowns of a node, which are consecutive rows");
  }
};

/// Its `pc` takes any method, in place of the few kinds that `SolveOptions` names.
template <class Matrix>
struct SolveText : Solver<Matrix>::Options {
  FactoryFor<Matrix> pc{};

  template <class List>
  void fields(List& list) {
    Solver<Matrix>::Options::fields(list);
    list("pc", pc, "The one preconditioner to use, with CG or BiCGStab and then flexible GMRES");
  }
  void check() const {
    Solver<Matrix>::Options::check();
    if (pc && this->memory_limit) fail("memory-limit does not reach a pc that is named. Give it to the direct solver");
  }
};

template <class Scalar, class Device>
SolveOptions<Scalar, Device> with_hints(SolveOptions<Scalar, Device> options,
                                        const SystemHints<Scalar, Device>& hints) {
  options.monitor = hints.monitor;
  if (options.block_size == hints.block_size) options.coordinates = hints.coordinates;
  options.near_null_space = hints.near_null_space;
  options.null_space = hints.null_space;
  return options;
}

/// Returns `use(toolbox)`, with what `solve` would know about the system.
template <class Matrix, class Use>
AnyPreconditioner<Matrix> with_toolbox(const Matrix& A, int block_size, const HintsFor<Matrix>& hints, const Use& use) {
  const auto options = with_hints({.block_size = block_size}, hints);
  const auto summary = summarize(A);
  const Toolbox<Matrix> toolbox{A, options, summary};
  toolbox.check();
  require_finite(summary.traits);
  return use(toolbox);
}

/// The preconditioner that `solve` would try first. For an indefinite Hermitian matrix that is indefinite too, so a
/// method that needs a definite one gets none.
template <class Matrix, bool MustBeDefinite>
AnyPreconditioner<Matrix> first_preconditioner(const Matrix& A, const HintsFor<Matrix>& hints) {
  return with_toolbox(A, hints.block_size, hints, [](const Toolbox<Matrix>& toolbox) {
    const MatrixTraits& traits = toolbox.summary.traits;
    const bool has_none = MustBeDefinite && traits.is_hermitian && !may_be_definite(traits);
    return toolbox.make(has_none ? Tool::none : tools_for(traits, false).front());
  });
}

template <class Matrix>
AnyPreconditioner<Matrix> amg_with_hints(const Matrix& A, typename Amg<Matrix>::Options options,
                                         const HintsFor<Matrix>& hints) {
  return with_toolbox(A, options.block_size, hints, [&](const Toolbox<Matrix>& toolbox) {
    options.near_null_space = toolbox.amg_options(false).near_null_space;
    return Amg<Matrix>(A, options, toolbox.summary);
  });
}

template <class Matrix>
AnySolver<Matrix> automatic_solver(const Matrix& A, const SolveText<Matrix>& text, const HintsFor<Matrix>& hints) {
  const auto options = with_hints(text, hints);
  if (text.pc) return KrylovPair<Matrix>(A, text.pc.make(A), options);
  return Solver<Matrix>(A, options);
}

}  // namespace detail

/// Adds every Krylov method.
template <CrsMatrixType Matrix>
void add_krylov_methods(Registry<Matrix>& registry) {
  const auto definite = &detail::first_preconditioner<Matrix, true>;
  const auto any = &detail::first_preconditioner<Matrix, false>;
  registry.template add_krylov<Cg>("cg", "Conjugate gradients, for a definite Hermitian matrix", definite);
  registry.template add_krylov<SingleReductionCg>("single-reduction-cg", "CG with one reduction an iteration",
                                                  definite);
  registry.template add_krylov<PipelinedCg>("pipelined-cg", "CG whose reduction overlaps its work", definite);
  registry.template add_krylov<Minres>("minres", "MINRES, for any Hermitian matrix", definite);
  registry.template add_krylov<Cr>("cr", "Conjugate residuals, for a Hermitian matrix", definite);
  registry.template add_krylov<PipelinedCr>("pipelined-cr", "Its pipelined form", definite);
  registry.template add_krylov<Bicgstab>("bicgstab", "BiCGStab, for any matrix", any);
  registry.template add_krylov<PipelinedBicgstab>("pipelined-bicgstab", "Its pipelined form", any);
  registry.template add_krylov<Gmres>("gmres", "Restarted GMRES, for any matrix", any, "restart");
  registry.template add_krylov<Fgmres>("fgmres", "Flexible GMRES, for a preconditioner that varies", any, "restart");
  registry.template add_krylov<PipelinedFgmres>("pipelined-fgmres", "Its pipelined form", any, "restart");
  registry.template add_krylov<Fcg>("fcg", "Flexible CG, for a preconditioner that varies", definite, "directions");
  registry.template add_krylov<PipelinedFcg>("pipelined-fcg", "Its pipelined form", definite, "directions");
  registry.template add_krylov<Richardson>("richardson", "Runs a preconditioner as a solver", any, "damping");
}

/// Adds every preconditioner, and the direct solver.
template <CrsMatrixType Matrix>
void add_preconditioners(Registry<Matrix>& registry) {
  using Any = AnyPreconditioner<Matrix>;
  using Lines = LineOptions<typename Matrix::device_type>;
  using Matched = detail::WithInner<MatchingOptions, Matrix>;
  using Equilibrated = detail::WithInner<NoOptions, Matrix>;

  registry.add("none", "No preconditioner", [](const Matrix& /*A*/) { return Identity(); });
  registry.add("jacobi", "The diagonal", [](const Matrix& A) { return Jacobi(A); });
  registry.template add<detail::BlockJacobiText>(
      "block-jacobi", "The diagonal blocks of the nodes",
      [](const Matrix& A, const detail::BlockJacobiText& options) { return BlockJacobi(A, options.block_size); });
  registry.template add<Lines>("line", "The block-tridiagonal part along the columns of a thin mesh",
                               [](const Matrix& A, const Lines& options) { return LineSolver(A, options); });
  registry.template add<GaussSeidelOptions>(
      "gauss-seidel", "Gauss-Seidel and SOR",
      [](const Matrix& A, const GaussSeidelOptions& options) { return GaussSeidel(A, options); });
  registry.template add<detail::ChebyshevText<Matrix>>(
      "chebyshev", "A polynomial, for definite Hermitian matrices",
      [](const Matrix& A, const detail::ChebyshevText<Matrix>& options) {
        return Chebyshev<Matrix, Any>(A, options.pc ? options.pc.make(A) : Any(Jacobi(A)), options);
      });
  registry.template add<IluOptions>("ilu", "Incomplete LU factors of each rank's rows",
                                    [](const Matrix& A, const IluOptions& options) { return Ilu(A, options); });
  registry.template add<IluOptions>(
      "ic", "Incomplete Cholesky factors of each rank's rows",
      [](const Matrix& A, const IluOptions& options) { return IncompleteCholesky(A, options); });
  registry.template add<typename Amg<Matrix>::Options>("amg", "Algebraic multigrid", &detail::amg_with_hints<Matrix>);
  registry.template add<detail::SchwarzText<Matrix>>(
      "schwarz", "Overlapping subdomains",
      [](const Matrix& A, const typename Schwarz<Matrix>::Options& options) { return Schwarz<Matrix>(A, options); });
  registry.template add<detail::FieldSplitText<Matrix>>(
      "field-split", "A solver for each field: each component, or the rows with a diagonal and those without",
      [](const Matrix& A, const typename FieldSplit<Matrix>::Options& options) {
        return FieldSplit<Matrix>(A, options);
      });
  registry.template add<Matched>(
      "matching", "Reorders and scales the rows to a large diagonal",
      [](const Matrix& A, const Matched& options) { return options.around(match_diagonal(A, options)); });
  registry.template add<Equilibrated>(
      "equilibration", "Scales rows and columns to a like size",
      [](const Matrix& A, const Equilibrated& options) { return options.around(equilibrate(A)); });
  registry.template add<DirectOptions>(
      "direct", "Sparse LU", [](const Matrix& A, const DirectOptions& options) { return Direct<Matrix>(A, options); });
}

/// Adds `Solver` under the name `solve`.
template <CrsMatrixType Matrix>
void add_automatic_solver(Registry<Matrix>& registry) {
  registry.template add<detail::SolveText<Matrix>>("solve", "Chooses from the matrix, and goes on if a method fails",
                                                   &detail::automatic_solver<Matrix>, {"method", "pc"});
}

// Declared, and described, in registry.hpp.
template <CrsMatrixType Matrix>
Registry<Matrix> standard_methods() {
  Registry<Matrix> registry;
  add_automatic_solver(registry);
  add_krylov_methods(registry);
  add_preconditioners(registry);
  return registry;
}

}  // namespace spargo
