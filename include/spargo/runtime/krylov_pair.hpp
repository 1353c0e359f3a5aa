#pragma once

#include <algorithm>
#include <spargo/krylov/bicgstab.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/runtime/any_solver.hpp>
#include <spargo/runtime/plan.hpp>
#include <string>

namespace spargo::detail {

/// The solver for a preconditioner that is given while the Krylov method is not: CG or BiCGStab, and if that fails,
/// flexible GMRES, which takes any preconditioner. All calls are collective.
template <CrsMatrixType Matrix>
class KrylovPair {
  using Any = AnyPreconditioner<Matrix>;
  using V = typename Matrix::vector_type;

 public:
  using Options = SolveOptions<typename Matrix::scalar_type, typename Matrix::device_type>;

  KrylovPair(const Matrix& A, const Any& M, const Options& options)
      : context_(A.context()), options_(options), summary_(summarize(A)), cg_(A, M), bicgstab_(A, M), fgmres_(A, M) {
    cg_.set_null_space(options.null_space);
    bicgstab_.set_null_space(options.null_space);
    fgmres_.set_null_space(options.null_space);
  }

  SolveResult solve(const V& b, const V& x) {
    SolveResult first = may_be_definite(summary_.traits) ? run(cg_, b, x, 0, 5000) : run(bicgstab_, b, x, 0, 1000);
    if (first.converged() || first.reason == Reason::inconsistent || first.iterations >= options_.max_iterations)
      return first;
    SolveResult second = run(fgmres_, b, x, first.iterations, options_.max_iterations);
    second.description = first.message() + '\n' + second.message() + '\n';
    second.iterations += first.iterations;
    second.solve_seconds += first.solve_seconds;
    return second;
  }

  void apply(const V& r, const V& z) {
    fill(context_, z.values(), typename Matrix::scalar_type(0));
    static_cast<void>(solve(r, z));
  }

  void update(const Matrix& A) {
    fgmres_.update(A);  // and with it the preconditioner that all share
    cg_.update_operator(A);
    bicgstab_.update_operator(A);
    summary_ = summarize(A);
  }

  Options& options() { return options_; }

  [[nodiscard]] std::string name() const { return describe().text; }
  [[nodiscard]] Description describe() const { return {latest_, fgmres_.describe().parts}; }

 private:
  /// Goes on after the iterations that are `done`, for at most `patience` more.
  template <class Krylov>
  SolveResult run(Krylov& krylov, const V& b, const V& x, int done, int patience) {
    KrylovOptions& limits = krylov.options();
    limits = {options_.rtol, options_.atol, std::min(patience, options_.max_iterations - done)};
    limits.never_worse = true;
    if (options_.monitor)
      limits.monitor = [monitor = options_.monitor, done](int step, double residual) {
        monitor(done + step, residual);
      };
    latest_ = Krylov::label;
    return b.communicator().collectively([&] { return krylov.solve(b, x, summary_); });
  }

  Context<typename Matrix::device_type> context_;
  Options options_;
  RowSummary<typename Matrix::scalar_type, typename Matrix::device_type> summary_;
  Cg<Matrix, Any> cg_;
  Bicgstab<Matrix, Any> bicgstab_;
  Fgmres<Matrix, Any> fgmres_;
  std::string latest_ = "automatic Krylov method";
};

}  // namespace spargo::detail
