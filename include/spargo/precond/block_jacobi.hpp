#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/dense/interleaved.hpp>
#include <spargo/direct/new_values.hpp>
#include <spargo/sparse/for_each_row.hpp>
#include <string>

// A block-diagonal matrix is an array in which each row has its `size` entries side by side.

namespace spargo {
namespace detail {

/// The diagonal blocks of A.
template <class Matrix, class Value = DoubleOf<typename Matrix::scalar_type>>
SPARGO_LAUNCHER Array<Value, typename Matrix::device_type> diagonal_blocks(const Matrix& A, int size) {
  const auto blocks =
      filled<Value>(A.context().pooled(), "spargo::diagonal_blocks", std::int64_t{A.local_rows()} * size, 0);
  Value* block = blocks.data();
  for_each_row(
      A, "spargo::diagonal_blocks", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        const int first = i - i % size;
        for (int k = 0; k < row.length; ++k) {
          const auto c = static_cast<unsigned>(row.column(k) - first);
          if (c < static_cast<unsigned>(size)) block[std::int64_t{i} * size + c] += Value(row.values[k]);
        }
      });
  return blocks;
}

/// Inverts the n by n matrix `a`, which it destroys, by Gauss-Jordan elimination with partial pivoting on rows scaled
/// to norm 1. An unknown without a pivot gets a row of zeros. Returns whether there is none such.
template <class Value>
KOKKOS_FUNCTION bool invert_block(Value* a, Value* inverse, int n) {
  constexpr double smallest_pivot = 64 * epsilon<double>;
  for (int i = 0; i < n; ++i) {
    double norm = 0;
    for (int j = 0; j < n; ++j) norm += magnitude(a[i * n + j]);
    const double factor = norm > 0 ? 1 / norm : 0;
    for (int j = 0; j < n; ++j) {
      a[i * n + j] *= factor;
      inverse[i * n + j] = i == j ? factor : 0;
    }
  }
  bool is_regular = true;
  for (int c = 0; c < n; ++c) {
    int p = c;
    for (int i = c + 1; i < n; ++i) p = magnitude(a[i * n + c]) > magnitude(a[p * n + c]) ? i : p;
    const bool has_pivot = magnitude(a[p * n + c]) > smallest_pivot;
    const Value reciprocal = has_pivot ? Value(1) / a[p * n + c] : Value(0);
    is_regular = is_regular && has_pivot;
    for (int j = 0; j < n; ++j) {
      if (has_pivot) Kokkos::kokkos_swap(a[c * n + j], a[p * n + j]);
      if (has_pivot) Kokkos::kokkos_swap(inverse[c * n + j], inverse[p * n + j]);
      a[c * n + j] *= reciprocal;
      inverse[c * n + j] *= reciprocal;
    }
    for (int i = 0; i < n; ++i) {
      const Value factor = i == c ? Value(0) : a[i * n + c];
      for (int j = 0; j < n; ++j) {
        a[i * n + j] -= factor * a[c * n + j];
        inverse[i * n + j] -= factor * inverse[c * n + j];
      }
    }
  }
  return is_regular;
}

/// Inverts `blocks`, which it destroys. Returns the first singular one.
template <class Value, class Device>
SPARGO_LAUNCHER Smallest<int> invert_blocks(const Context<Device>& context, const Array<Value, Device>& blocks,
                                            int size, Value* inverses) {
  const std::int64_t area = std::int64_t{size} * size;
  Value* block = blocks.data();
  return reduce<Smallest<int>>(
      context, "spargo::invert_blocks", static_cast<int>(blocks.size() / area),
      KOKKOS_LAMBDA(int node) {
        constexpr int room = 36;  // a thread's own memory coalesces on a GPU
        Value own[2 * room];
        const bool fits = area <= room;
        for (int e = 0; e < area && fits; ++e) own[e] = block[node * area + e];
        const bool is_regular = fits ? invert_block(own, own + room, size)
                                     : invert_block(block + node * area, inverses + node * area, size);
        for (int e = 0; e < area && fits; ++e) inverses[node * area + e] = own[room + e];
        return is_regular ? Smallest<int>{} : Smallest<int>{node};
      },
      64);
}

/// Row i of a block-diagonal matrix times x, whose elements lie `Stride` apart.
template <int Stride = 1, class Value, class Scalar>
KOKKOS_FORCEINLINE_FUNCTION Value block_row_times(const Value* blocks, int size, int i, const Scalar* x) {
  const Value* row = blocks + std::int64_t{i} * size;
  const Scalar* own = x + (i - i % size) * Stride;
  Value sum = 0;
  for (int c = 0; c < size; ++c) sum += row[c] * Value(own[c * Stride]);
  return sum;
}

/// y = blocks x, for distinct x and y of `Width` interleaved columns.
template <int Width = 1, class Value, class Scalar, class Device>
SPARGO_LAUNCHER void multiply_blocks(const Context<Device>& context, const Array<Value, Device>& blocks, int size,
                                     const Scalar* x, Scalar* y) {
  const Value* block = blocks.data();
  const auto rows = static_cast<int>(blocks.size() / size);
  for_each_interleaved<Width>(
      context, Traffic("spargo::multiply_blocks", rows, size * sizeof(Value) + 2 * sizeof(Scalar) * Width), rows,
      KOKKOS_LAMBDA(int i, int c) { y[i * Width + c] = Scalar(block_row_times<Width>(block, size, i, x + c)); }, size);
}

}  // namespace detail

/// Solves with the diagonal blocks of a system that has `block_size` unknowns at each node. Copies share them.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
class BlockJacobi {
 public:
  using vector_type = Vector<Scalar, Device>;

  /// Throws if a diagonal block is singular. Collective.
  template <class Index, class Offset>
  BlockJacobi(const CrsMatrix<Scalar, Device, Index, Offset>& A, int block_size)
      : context_(A.context().pooled()),
        layout_(A.row_layout().scaled(block_size, block_size)),
        size_(block_size),
        inverses_(context_, "spargo::inverse_blocks", std::int64_t{A.local_rows()} * block_size) {
    update(A);
  }

  /// Takes new values, on any pattern. Collective.
  template <class Index, class Offset>
  void update(const CrsMatrix<Scalar, Device, Index, Offset>& A) {
    require_square(A, "BlockJacobi");
    require_layout(A.row_layout(), layout_, "the new matrix");
    readiness_.change(A.communicator(), [&] {
      detail::require_finite_rows(A, "BlockJacobi");
      const auto singular =
          detail::invert_blocks(context_, detail::diagonal_blocks(A.on(context_), size_), size_, inverses_.data());
      if (singular.found())
        fail("BlockJacobi: the diagonal block at global row {} is singular. Use spargo::solve, or no preconditioner",
             layout_.first() + GlobalIndex{singular.value} * size_);
    });
  }

  /// r and z must be different vectors.
  void apply(const vector_type& r, const vector_type& z) const {
    readiness_.require("BlockJacobi");
    require_layout(r.layout(), layout_, "r");
    require_layout(z.layout(), layout_, "z");
    if (r.data() == z.data() && r.data() != nullptr) fail("BlockJacobi: r and z must be different vectors");
    detail::multiply_blocks(context_, inverses_, size_, r.data(), z.data());
  }
  static std::string name() { return "block Jacobi"; }

 private:
  Context<Device> context_;
  Layout layout_;
  int size_;
  Array<DoubleOf<Scalar>, Device> inverses_;
  detail::Readiness readiness_;
};

}  // namespace spargo
