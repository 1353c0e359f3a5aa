#pragma once

#include <spargo/runtime/solver.hpp>

namespace spargo {

/// Solves A x = b from the x that is given, with a method chosen from the matrix. If that is slow or fails, it goes on
/// with a sturdier one; the result's `description` says what was tried and why. Collective.
template <CrsMatrixType Matrix>
SolveResult solve(const Matrix& A, const typename Matrix::vector_type& b, const typename Matrix::vector_type& x,
                  const SolveOptions<typename Matrix::scalar_type, typename Matrix::device_type>& options = {}) {
  return detail::timed_attempts(A, [&] {
    detail::Choice<Matrix> choice(A, options);
    return detail::Attempts<Matrix>(choice, b, x).run();
  });
}

}  // namespace spargo
