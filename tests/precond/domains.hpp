#pragma once

#include <algorithm>
#include <limits>
#include <spargo/krylov/gmres.hpp>
#include <support/host_matrix.hpp>
#include <vector>

// What the tests of Schwarz and of the field split share.

namespace test {

/// The given rows and columns of A, in that order.
template <class Scalar>
HostMatrix<Scalar> host_block(const HostMatrix<Scalar>& A, const std::vector<int>& rows,
                              const std::vector<int>& columns) {
  HostMatrix<Scalar> block(static_cast<int>(rows.size()), static_cast<int>(columns.size()));
  for (int i = 0; i < block.size(); ++i) {
    for (int j = 0; j < block.columns; ++j) {
      if (A.rows[rows[i]].contains(columns[j])) block(i, j) = A.rows[rows[i]].at(columns[j]);
    }
  }
  return block;
}

template <class Scalar>
std::vector<Scalar> host_part(const std::vector<Scalar>& x, const std::vector<int>& rows) {
  std::vector<Scalar> part(rows.size());
  std::ranges::transform(rows, part.begin(), [&](int i) { return x[i]; });
  return part;
}

/// Gauss-Jordan elimination, for a matrix that needs no pivoting.
template <class Scalar>
std::vector<Scalar> host_elimination(HostMatrix<Scalar> A, std::vector<Scalar> b) {
  for (int k = 0; k < A.size(); ++k) {
    b[k] /= A(k, k);
    A.scale_row(k, Scalar(1) / A(k, k));
    for (int i = 0; i < A.size(); ++i) {
      if (i == k || !A.rows[i].contains(k)) continue;
      const Scalar factor = A(i, k);
      for (const auto& [j, value] : A.rows[k]) A(i, j) -= factor * value;
      A.rows[i].erase(k);
      b[i] -= factor * b[k];
    }
  }
  return b;
}

/// A five-point matrix with random, dominant rows, some of whose couplings go one way only.
template <class Scalar = double>
HostMatrix<Scalar> lopsided_grid(int m, int seed = 1) {
  HostMatrix<Scalar> A = laplacian_2d<Scalar>(m);
  for (int i = 0; i < A.size(); ++i) {
    if (i % 5 == 0) A.rows[i].erase(i + 1);
    for (auto& [j, value] : A.rows[i]) value = (i == j ? 6.0 : 0.0) + random_number<Scalar>(seed, i * A.size() + j);
  }
  return A;
}

/// An inner solver that iterates to rounding error.
template <class Scalar>
auto to_rounding_error(const spargo::CrsMatrix<Scalar>& A) {
  return spargo::Gmres(A, {.rtol = 1e-14});
}

/// M r, on every rank.
template <class Preconditioner, class Scalar>
std::vector<Scalar> preconditioned(const Preconditioner& M, const std::vector<Scalar>& r, const Layout& layout) {
  const spargo::Vector<Scalar> z(layout);
  spargo::fill(z, std::numeric_limits<double>::quiet_NaN());
  M.apply(on_device(r, layout), z);
  return whole(z);
}

}  // namespace test
