#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <spargo/krylov/bicgstab.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/multigrid/amg.hpp>
#include <spargo/multigrid/near_null_space.hpp>
#include <spargo/precond/chebyshev.hpp>
#include <spargo/precond/jacobi.hpp>
#include <spargo/runtime/plan.hpp>
#include <string>
#include <vector>

namespace spargo {

template <ScalarType Scalar, DeviceType Device = DefaultDevice>
struct SolveOptions {
  std::optional<double> rtol{};  ///< of norm(b); 1e-8, or 1e-4 in single precision
  double atol = 0;
  int max_iterations = 10000;  ///< of all attempts together
  Monitor monitor{};
  Method method = Method::automatic;
  Preconditioning preconditioner = Preconditioning::automatic;
  int block_size = 1;                             ///< the unknowns of a node, which are consecutive rows
  Vector<RealOf<Scalar>, Device> coordinates{};   ///< of the nodes of a solid, interleaved like its displacements
  MultiVector<Scalar, Device> near_null_space{};  ///< for multigrid; if empty, the rigid-body modes of `coordinates`
  MultiVector<Scalar, Device> null_space{};       ///< what a singular A maps to zero; constants need no naming
};

namespace detail {

/// Runs the attempts of a plan until one succeeds. Each starts from the best x so far.
template <CrsMatrixType Matrix>
class Attempts {
  using Scalar = typename Matrix::scalar_type;
  using Device = typename Matrix::device_type;
  using V = typename Matrix::vector_type;

 public:
  Attempts(const Matrix& A, const V& b, const V& x, const SolveOptions<Scalar, Device>& options)
      : matrix_(A), b_(b), x_(x), options_(options), summary_(summarize(A)) {}

  SolveResult run() {
    require_finite(summary_.traits);
    const std::vector<Attempt> plan = make_plan(summary_.traits, options_.method, options_.preconditioner);
    SolveResult result;
    std::string description;
    int iterations = 0;
    double solve_seconds = 0;
    for (const Attempt& attempt : plan) {
      const int left = options_.max_iterations - iterations;
      KrylovOptions krylov{options_.rtol, options_.atol,
                           &attempt == &plan.back() ? left : std::min(left, attempt.patience)};
      krylov.never_worse = true;
      if (options_.monitor)
        krylov.monitor = [&](int step, double residual) { options_.monitor(iterations + step, residual); };
      result = with_preconditioner(attempt, krylov);
      description += result.message() + '\n';
      iterations += result.iterations;
      solve_seconds += result.solve_seconds;
      if (result.converged() || result.reason == Reason::inconsistent || iterations >= options_.max_iterations) break;
    }
    result.iterations = iterations;
    result.solve_seconds = solve_seconds;
    result.description = amg_ ? description + to_string(amg_->levels()) : description;
    return result;
  }

 private:
  SolveResult with_preconditioner(const Attempt& attempt, const KrylovOptions& krylov) {
    switch (attempt.preconditioner) {
      case Preconditioning::amg:
        if (!amg_ || attempt.is_cautious) amg_.emplace(matrix_, amg_options(attempt.is_cautious), summary_);
        return with_method(attempt.method, *amg_, krylov);
      case Preconditioning::jacobi: return with_method(attempt.method, Jacobi(matrix_), krylov);
      case Preconditioning::chebyshev: return with_method(attempt.method, Chebyshev(matrix_), krylov);
      default: return with_method(attempt.method, Identity(), krylov);
    }
  }

  [[nodiscard]] AmgOptions<Scalar, Device> amg_options(bool is_cautious) const {
    AmgOptions<Scalar, Device> amg{.block_size = options_.block_size, .near_null_space = options_.near_null_space};
    if (is_cautious) amg.damping = 0;
    const auto& coordinates = options_.coordinates;
    if (amg.near_null_space.empty() && coordinates.size() == 0) amg.near_null_space = null_space_and_constants();
    if (coordinates.size() == 0 || !amg.near_null_space.empty()) return amg;
    if (amg.block_size != 2 && amg.block_size != 3)
      fail("solve: coordinates need a block_size of 2 or 3, not {}. Give a near_null_space instead", amg.block_size);
    require_layout(coordinates.layout(), matrix_.row_layout(), "the vector of coordinates");
    amg.near_null_space = rigid_motions<Scalar>(
        Vector<RealOf<Scalar>, Device>(coordinates.layout(), coordinates.values(), matrix_.context().pooled()),
        amg.block_size);
    return amg;
  }

  /// What multigrid must keep on its coarse levels; nothing if the constants that it keeps anyway are all of that.
  [[nodiscard]] MultiVector<Scalar, Device> null_space_and_constants() const {
    if (options_.null_space.empty()) return {};
    const Context<Device> context = matrix_.context().pooled();
    MultiVector<Scalar, Device> modes = component_constants<Scalar>(matrix_.row_layout(), options_.block_size, context);
    for (const V& vector : options_.null_space) modes.push_back(vector);
    modes = NullSpace<Scalar, Device>(modes, matrix_.row_layout(), context).basis();
    return modes.count() > options_.block_size ? modes : MultiVector<Scalar, Device>();
  }

  template <class Preconditioner>
  SolveResult with_method(Method method, const Preconditioner& M, const KrylovOptions& krylov) {
    const auto run = [&](auto solver) {
      solver.set_null_space(options_.null_space);
      return solver.solve(b_, x_, summary_);
    };
    switch (method) {
      case Method::cg: return run(Cg(matrix_, M, krylov));
      case Method::bicgstab: return run(Bicgstab(matrix_, M, krylov));
      case Method::gmres: return run(Gmres(matrix_, M, krylov));
      default: return run(Fgmres(matrix_, M, krylov));
    }
  }

  const Matrix& matrix_;
  const V& b_;
  const V& x_;
  const SolveOptions<Scalar, Device>& options_;
  RowSummary<Scalar, Device> summary_;
  std::optional<Amg<Matrix>> amg_;
};

}  // namespace detail

/// Solves A x = b from the x that is given, with a method chosen from the matrix. If one fails it goes on with a
/// sturdier one; the result's `description` says what was tried. Collective.
template <CrsMatrixType Matrix>
SolveResult solve(const Matrix& A, const typename Matrix::vector_type& b, const typename Matrix::vector_type& x,
                  const SolveOptions<typename Matrix::scalar_type, typename Matrix::device_type>& options = {}) {
  require_square(A, "solve");
  require_layout(b.layout(), A.row_layout(), "b");
  require_layout(x.layout(), A.row_layout(), "x");
  A.context().fence();
  const auto start = std::chrono::steady_clock::now();
  SolveResult result = A.communicator().collectively([&] { return detail::Attempts<Matrix>(A, b, x, options).run(); });
  result.setup_seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() - result.solve_seconds;
  return result;
}

}  // namespace spargo
