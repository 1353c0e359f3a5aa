#pragma once

#include <catch2/catch_test_macros.hpp>
#include <spargo/krylov/result.hpp>
#include <support/host_matrix.hpp>
#include <vector>

namespace test {

template <class Scalar>
struct Solution {
  spargo::SolveResult result;
  std::vector<Scalar> x;
};

/// Runs `solver(A, b, x)` on the device, with the rows shared by all ranks. An empty guess is zero.
template <class Scalar, class Solver>
Solution<Scalar> solved(const HostMatrix<Scalar>& A, const std::vector<Scalar>& b, const Solver& solver,
                        const std::vector<Scalar>& guess = {}) {
  const auto matrix = on_device(A);
  const auto x = guess.empty() ? spargo::Vector<Scalar>(matrix.row_layout()) : on_device(guess, matrix.row_layout());
  const spargo::SolveResult result = solver(matrix, on_device(b, matrix.row_layout()), x);
  return {result, whole(x)};
}

/// Solves for a random right-hand side, checks the residual on the host, and returns the number of iterations.
template <class Scalar, class Solver>
int iterations_to_solve(const HostMatrix<Scalar>& A, const Solver& solver, double rtol = 1e-8) {
  const std::vector<Scalar> b = A * random_vector<Scalar>(A.size());
  const auto [result, x] = solved(A, b, solver);
  INFO(result.message());
  CHECK(result.converged());
  CHECK(relative_residual(A, b, x) <= 1.01 * rtol);
  return result.iterations;
}

/// Upwinded flow along the rows of an m by m grid, on top of the five-point Laplacian.
inline HostMatrix<> convection_2d(int m, double wind) {
  HostMatrix<> A = laplacian_2d(m);
  for (int i = 0; i < m * m; ++i) {
    A(i, i) += wind;
    if (i % m > 0) A(i, i - 1) -= wind;
  }
  return A;
}

}  // namespace test
