#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <spargo/core/hash.hpp>
#include <spargo/sparse/crs_matrix.hpp>
#include <support/world.hpp>
#include <vector>

// The reference for the tests: plain host code on whole matrices and vectors, the same on every rank.

namespace test {

using spargo::GlobalIndex;
using spargo::Layout;
using Complex = Kokkos::complex<double>;

template <class Scalar = double>
struct HostMatrix {
  explicit HostMatrix(int n) : HostMatrix(n, n) {}
  HostMatrix(int row_count, int column_count) : rows(row_count), columns(column_count) {}

  std::vector<std::map<int, Scalar>> rows;
  int columns;

  [[nodiscard]] int size() const { return static_cast<int>(rows.size()); }
  Scalar& operator()(int i, int j) { return rows[i][j]; }

  std::vector<Scalar> operator*(const std::vector<Scalar>& x) const {
    std::vector<Scalar> y(rows.size());
    for (int i = 0; i < size(); ++i) {
      for (const auto& [j, value] : rows[i]) y[i] += value * x[j];
    }
    return y;
  }
  void scale_row(int i, Scalar factor) {
    for (auto& entry : rows[i]) entry.second *= factor;
  }
  void scale(Scalar factor) {
    for (int i = 0; i < size(); ++i) scale_row(i, factor);
  }
};

/// The tridiagonal matrix (-1, 2, -1).
template <class Scalar = double>
HostMatrix<Scalar> laplacian_1d(int n) {
  HostMatrix<Scalar> A(n);
  for (int i = 0; i < n; ++i) {
    A(i, i) = 2;
    if (i > 0) A(i, i - 1) = A(i - 1, i) = -1;
  }
  return A;
}

/// The five-point Laplacian on an m by m grid.
template <class Scalar = double>
HostMatrix<Scalar> laplacian_2d(int m) {
  HostMatrix<Scalar> A(m * m);
  for (int i = 0; i < m * m; ++i) {
    A(i, i) = 4;
    if (i % m > 0) A(i, i - 1) = A(i - 1, i) = -1;
    if (i >= m) A(i, i - m) = A(i - m, i) = -1;
  }
  return A;
}

/// A number with parts in [-1, 1).
template <class Scalar = double>
Scalar random_number(int seed, std::uint64_t index) {
  const auto part = [&](int k) {
    return static_cast<spargo::RealOf<Scalar>>(2 * spargo::uniform(seed, 2 * index + k) - 1);
  };
  if constexpr (spargo::ComplexScalar<Scalar>) {
    return {part(0), part(1)};
  } else {
    return part(0);
  }
}

template <class Scalar = double>
std::vector<Scalar> random_vector(int n, int seed = 1) {
  std::vector<Scalar> x(n);
  for (int i = 0; i < n; ++i) x[i] = random_number<Scalar>(seed, i);
  return x;
}

/// The largest difference, relative to the largest element of `expected`. NaN if there is one.
template <class Scalar>
double relative_error(const std::vector<Scalar>& found, const std::vector<Scalar>& expected) {
  if (found.size() != expected.size()) return std::numeric_limits<double>::infinity();
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (!spargo::is_finite(found[i])) return std::numeric_limits<double>::quiet_NaN();
    error = std::max(error, spargo::magnitude(found[i] - expected[i]));
    size = std::max(size, spargo::magnitude(expected[i]));
  }
  return size > 0 ? error / size : error;
}

/// norm(b - A x) / norm(b).
template <class Scalar>
double relative_residual(const HostMatrix<Scalar>& A, const std::vector<Scalar>& b, const std::vector<Scalar>& x) {
  const std::vector<Scalar> product = A * x;
  double residual = 0;
  double size = 0;
  for (std::size_t i = 0; i < b.size(); ++i) {
    residual = std::hypot(residual, spargo::magnitude(b[i] - product[i]));
    size = std::hypot(size, spargo::magnitude(b[i]));
  }
  return residual / size;
}

/// n rows shared evenly by all ranks.
inline Layout spread(GlobalIndex n, int block_size = 1) { return Layout::even(world(), n, block_size); }

template <class Scalar>
spargo::Vector<Scalar> on_device(const std::vector<Scalar>& x, const Layout& layout) {
  const spargo::Vector<Scalar> result(layout);
  spargo::upload(result.context(), x.data() + layout.first(), result.values());
  return result;
}

template <class Index = int, class Offset = Index, class Scalar>
spargo::CrsMatrix<Scalar, spargo::DefaultDevice, Index, Offset> on_device(const HostMatrix<Scalar>& A,
                                                                          const Layout& rows, const Layout& columns) {
  std::vector<Offset> offsets = {0};
  std::vector<Index> indices;
  std::vector<Scalar> values;
  for (int i = 0; i < rows.local_size(); ++i) {
    for (const auto& [j, value] : A.rows[rows.first() + i]) {
      indices.push_back(j);
      values.push_back(value);
    }
    offsets.push_back(static_cast<Offset>(values.size()));
  }
  const spargo::Context<> context;
  return {rows,
          columns,
          spargo::to_device(context, "offsets", offsets),
          spargo::to_device(context, "indices", indices),
          spargo::to_device(context, "values", values),
          context};
}

/// Shared evenly by all ranks.
template <class Scalar>
spargo::CrsMatrix<Scalar> on_device(const HostMatrix<Scalar>& A) {
  return on_device(A, spread(A.size()), spread(A.columns));
}

/// All rows, on every rank.
template <class Scalar>
std::vector<Scalar> whole(const spargo::Vector<Scalar>& x) {
  const std::vector<Scalar> own = spargo::to_host(x);
  std::vector<spargo::DoubleOf<Scalar>> all(x.size());
  std::copy(own.begin(), own.end(), all.begin() + x.layout().first());
  x.communicator().sum_each(std::span(all));
  return {all.begin(), all.end()};
}

}  // namespace test
