#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <support/host_matrix.hpp>
#include <vector>

// Matrices of awkward shapes, and their comparison with what the device holds.

namespace test {

/// Row i gets `length(i)` entries in random columns, or fewer where they coincide.
template <class Scalar = double>
HostMatrix<Scalar> random_matrix(int rows, int columns, const std::function<int(int)>& length, int seed = 1) {
  HostMatrix<Scalar> A(rows, columns);
  std::uint64_t draw = 0;
  for (int i = 0; i < rows && columns > 0; ++i) {
    for (int k = 0; k < length(i); ++k, ++draw) {
      A(i, static_cast<int>(spargo::uniform(100 + seed, draw) * columns)) = random_number<Scalar>(seed, draw);
    }
  }
  return A;
}

/// Lengths from 0 to 8.
inline int short_row(int i) { return i * 5 % 9; }

enum class Split { even, one_rank, lopsided };

/// `one_rank` leaves all ranks but one without rows; `lopsided` gives one block to each but the first.
inline Layout split(Split kind, GlobalIndex n, int block_size = 1) {
  const int rank = world().rank();
  const int ranks = world().size();
  if (kind == Split::even) return spread(n, block_size);
  if (kind == Split::one_rank || n < ranks * block_size) {
    return Layout::from_local_size(world(), rank == ranks / 2 ? n : 0);
  }
  return Layout::from_local_size(world(), rank == 0 ? n - (ranks - 1) * block_size : block_size);
}

enum class Order : bool { sorted, any };

/// The relative error of this rank's rows. Infinite unless they have exactly the expected pattern, in that order.
template <class Matrix, class Scalar>
double matrix_error(const Matrix& A, const HostMatrix<Scalar>& expected, Order order = Order::sorted) {
  constexpr double mismatch = std::numeric_limits<double>::infinity();
  if (A.rows() != expected.size() || A.columns() != expected.columns) return mismatch;
  const auto offsets = spargo::to_host(A.context(), A.offsets());
  const auto columns = spargo::to_host(A.context(), A.indices());
  const spargo::IndexMap map = A.halo().host_map();
  std::vector<Scalar> values;
  for (int i = 0; i < A.local_rows(); ++i) {
    const auto& row = expected.rows[A.row_layout().first() + i];
    if (std::cmp_not_equal(offsets[i + 1] - offsets[i], row.size())) return mismatch;
    if (std::ssize(row) > A.pattern().longest_row) return mismatch;
    for (auto k = offsets[i]; k < offsets[i + 1]; ++k) {
      const auto entry = row.find(static_cast<int>(map.global(static_cast<int>(columns[k]))));
      if (entry == row.end()) return mismatch;
      if (order == Order::sorted && k > offsets[i] && columns[k] <= columns[k - 1]) return mismatch;
      values.push_back(entry->second);
    }
  }
  return relative_error(spargo::to_host(A.context(), A.values()), values);
}

template <class T>
spargo::Array<T> array(const std::vector<T>& values) {
  return spargo::to_device(spargo::Context<>(), "test", values);
}

/// The matrix on this process that stores exactly these arrays.
inline spargo::CrsMatrix<double> stored(int rows, int columns, const std::vector<int>& offsets,
                                        const std::vector<int>& indices, const std::vector<double>& values) {
  return {rows, columns, array(offsets), array(indices), array(values)};
}

/// What rounding may cost a sum of some thousand terms.
template <class Scalar>
inline constexpr double rounding = 100 * spargo::epsilon<Scalar>;

}  // namespace test
