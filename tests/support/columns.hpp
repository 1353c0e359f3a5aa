#pragma once

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <spargo/dense/multi_vector.hpp>
#include <support/host_matrix.hpp>
#include <vector>

namespace test {

template <class Scalar>
using Columns = std::vector<std::vector<Scalar>>;

template <class Scalar = double>
Columns<Scalar> random_columns(int n, int count, int seed = 1) {
  Columns<Scalar> columns;
  for (int j = 0; j < count; ++j) columns.push_back(random_vector<Scalar>(n, seed + j));
  return columns;
}

template <class Scalar>
spargo::MultiVector<Scalar> on_device(const Columns<Scalar>& columns, const Layout& layout) {
  spargo::MultiVector<Scalar> result;
  for (const std::vector<Scalar>& column : columns) result.push_back(on_device(column, layout));
  return result;
}

/// Solves from zero, checks every residual on the host, and returns the most iterations of a column.
template <class Scalar, class Solver>
int check_columns(const HostMatrix<Scalar>& A, const Columns<Scalar>& B, Solver& solver) {
  const spargo::MultiVector<Scalar> X(spread(A.size()), static_cast<int>(B.size()));
  const auto results = solver.solve(on_device(B, spread(A.size())), X);
  REQUIRE(results.size() == B.size());
  int iterations = 0;
  for (int j = 0; j < X.count(); ++j) {
    INFO(results[j].message());
    const double residual = relative_residual(A, B[j], whole(X[j]));
    CHECK(results[j].converged());
    CHECK(residual <= 1.01e-8);
    CHECK(std::abs(results[j].relative_residual - residual) <= 1e-12);
    iterations = std::max(iterations, results[j].iterations);
  }
  return iterations;
}

}  // namespace test
