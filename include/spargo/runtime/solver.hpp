#pragma once

#include <Kokkos_Core.hpp>
#include <memory>
#include <spargo/runtime/attempts.hpp>
#include <spargo/sparse/pattern_guard.hpp>
#include <string>

namespace spargo {
namespace detail {

/// Returns `attempts()`, with all the time that was not spent iterating as its set-up. Collective.
template <class Matrix, class Run>
SolveResult timed_attempts(const Matrix& A, const Run& attempts) {
  const Region region("spargo::solve");
  A.context().fence();
  const Kokkos::Timer timer;
  SolveResult result = A.communicator().collectively(attempts);
  result.setup_seconds = timer.seconds() - result.solve_seconds;
  return result;
}

}  // namespace detail

/// `solve` for many systems with one pattern. It sets up in the first solve, and keeps the method that worked, with its
/// preconditioner, for as long as that works. Copies share their state. All calls are collective.
template <CrsMatrixType Matrix>
class Solver {
 public:
  using scalar_type = typename Matrix::scalar_type;
  using device_type = typename Matrix::device_type;
  using vector_type = typename Matrix::vector_type;
  using Options = SolveOptions<scalar_type, device_type>;

  /// Keeps a shallow copy of A, whose values must not change without an update.
  explicit Solver(const Matrix& A, const Options& options = {})
      : choice_(A.communicator().collectively([&] { return std::make_shared<detail::Choice<Matrix>>(A, options); })),
        guard_(A.pattern()) {}

  /// Solves A x = b, starting from the x that is given.
  SolveResult solve(const vector_type& b, const vector_type& x) const {
    return detail::timed_attempts(choice_->A, [&] { return detail::Attempts<Matrix>(*choice_, b, x).run(); });
  }

  /// As a preconditioner: solves from z = 0, and keeps the best that it finds.
  void apply(const vector_type& r, const vector_type& z) const {
    fill(choice_->A.context(), z.values(), scalar_type(0));
    static_cast<void>(solve(r, z));
  }

  /// Takes new values on the same pattern, and passes them on to the preconditioner.
  void update(const Matrix& A) const {
    update_operator(A);
    choice_->update_preconditioner();
  }

  /// Takes new values, and leaves the preconditioner as it is until it no longer serves.
  void update_operator(const Matrix& A) const {
    A.communicator().collectively([&] {
      guard_.require_same(A.pattern(), "Solver");
      choice_->update_operator(A);
    });
  }

  /// The tolerances, the iteration limit and the monitor may be changed between solves.
  [[nodiscard]] Options& options() const { return choice_->options; }

  static std::string name() { return "automatic solver"; }
  [[nodiscard]] Description describe() const {
    Description inner{"nothing is set up"};  // a conditional in the braces below crashes nvcc 13.0
    if (choice_->current) inner = choice_->current->describe();
    return {name(), {inner}};
  }

 private:
  std::shared_ptr<detail::Choice<Matrix>> choice_;
  detail::PatternGuard guard_;
};

}  // namespace spargo
