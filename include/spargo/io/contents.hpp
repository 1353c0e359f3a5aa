#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <spargo/core/memory_pool.hpp>
#include <spargo/core/scalar.hpp>
#include <string>
#include <utility>
#include <vector>

// What a file holds, on the host and in the widest types, so that no parser is a template.

namespace spargo::detail {

/// Leaves elements uninitialised and asks for huge pages: first touches cost more than reading a binary file.
template <class T>
struct BulkAllocator {
  using value_type = T;

  BulkAllocator() = default;
  template <class Other>
  explicit BulkAllocator(const BulkAllocator<Other>& /*other*/) {}

  T* allocate(std::size_t count) {
    T* data = std::allocator<T>().allocate(count);
    prefer_huge_pages<Kokkos::HostSpace>(data, count * sizeof(T));
    return data;
  }
  void deallocate(T* data, std::size_t count) { std::allocator<T>().deallocate(data, count); }
  void construct(T* /*element*/) {}
  bool operator==(const BulkAllocator&) const = default;
};

template <class T>
using Bulk = std::vector<T, BulkAllocator<T>>;

using FileScalar = Kokkos::complex<double>;

/// Real or complex numbers: a vector, or the values of a matrix.
struct FileValues {
  bool is_complex = false;
  Bulk<double> parts = {};  ///< real and imaginary ones in turn, if complex

  [[nodiscard]] int width() const { return is_complex ? 2 : 1; }
  [[nodiscard]] std::int64_t size() const { return std::ssize(parts) / width(); }
  void resize(std::int64_t size) { parts.resize(size * width()); }

  FileScalar operator[](std::int64_t k) const {
    return is_complex ? FileScalar(parts[2 * k], parts[2 * k + 1]) : FileScalar(parts[k]);
  }
  void set(std::int64_t k, FileScalar value) {
    parts[k * width()] = value.real();
    if (is_complex) parts[2 * k + 1] = value.imag();
  }
  void push_back(FileScalar value) {
    parts.push_back(value.real());
    if (is_complex) parts.push_back(value.imag());
  }
};

/// Compressed rows with global columns.
struct FileMatrix {
  GlobalIndex columns = 0;
  Bulk<std::int64_t> offsets = {0};
  Bulk<GlobalIndex> indices = {};
  FileValues values = {};

  [[nodiscard]] GlobalIndex rows() const { return std::ssize(offsets) - 1; }
  [[nodiscard]] std::int64_t entries() const { return offsets.back(); }
};

/// A matrix and the vectors after it, or vectors alone.
struct FileContents {
  std::string format;  ///< in words
  std::optional<FileMatrix> matrix = {};
  std::vector<FileValues> vectors = {};
  FileValues flat = {};   ///< the matrix again, if it has one row or column and so may stand for a vector
  bool is_dense = false;  ///< the zeros of the matrix are there only because the format lists every position
};

/// Sorts each row by column, and sums repeated entries in the order in which they came.
inline void sort_and_merge_rows(FileMatrix& A) {
  std::vector<std::pair<GlobalIndex, FileScalar>> row;
  std::int64_t kept = 0;
  std::int64_t begin = 0;
  for (GlobalIndex i = 0; i < A.rows(); ++i) {
    const std::int64_t end = A.offsets[i + 1];
    const auto last = A.indices.begin() + end;
    const bool ascends = std::adjacent_find(A.indices.begin() + begin, last, std::greater_equal()) == last;
    if (ascends && kept == begin) {
      kept = begin = end;
      continue;
    }
    row.clear();
    for (; begin < end; ++begin) row.emplace_back(A.indices[begin], A.values[begin]);
    if (!ascends) std::stable_sort(row.begin(), row.end(), [](auto& a, auto& b) { return a.first < b.first; });
    for (const auto& [column, value] : row) {
      if (kept > A.offsets[i] && A.indices[kept - 1] == column) {
        A.values.set(kept - 1, A.values[kept - 1] + value);
      } else {
        A.indices[kept] = column;
        A.values.set(kept++, value);
      }
    }
    A.offsets[i + 1] = kept;
  }
  A.indices.resize(kept);
  A.values.resize(kept);
}

inline FileMatrix without_zeros(const FileMatrix& A) {
  FileMatrix sparse{.columns = A.columns, .values = {A.values.is_complex}};
  for (GlobalIndex i = 0; i < A.rows(); ++i) {
    for (std::int64_t k = A.offsets[i]; k < A.offsets[i + 1]; ++k) {
      if (A.values[k] == 0.0) continue;
      sparse.indices.push_back(A.indices[k]);
      sparse.values.push_back(A.values[k]);
    }
    sparse.offsets.push_back(std::ssize(sparse.indices));
  }
  return sparse;
}

/// A matrix of one column or one row, as a vector.
inline FileValues flattened(const FileMatrix& A) {
  FileValues x{A.values.is_complex};
  x.parts.assign(A.rows() * A.columns * x.width(), 0.0);
  for (GlobalIndex i = 0; i < A.rows(); ++i) {
    for (std::int64_t k = A.offsets[i]; k < A.offsets[i + 1]; ++k) x.set(i + A.indices[k], A.values[k]);
  }
  return x;
}

}  // namespace spargo::detail
