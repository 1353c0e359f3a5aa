#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/sparse/coo_assembler.hpp>
#include <spargo/sparse/sliced_matrix.hpp>

namespace spargo {
namespace detail {

/// One entry, with sorted columns, for each block of `size` by `size` in which `pattern` has any.
template <class Device, class Index, class Offset>
Pattern<Device, int, std::int64_t> block_pattern(const Pattern<Device, Index, Offset>& pattern, int size) {
  const Array<int, Device> rows = entry_rows(pattern);
  const int* row = rows.data();
  const Index* column = pattern.indices.data();
  const GlobalIndex first = pattern.rows.first();
  const IndexMap map = pattern.columns.map();
  return CooPlan<Device, int, std::int64_t>(
             pattern.context.pooled(), pattern.rows.scaled(1, size), pattern.columns.layout().scaled(1, size),
             pattern.entries(), KOKKOS_LAMBDA(std::int64_t k) { return (first + row[k]) / size; },
             KOKKOS_LAMBDA(std::int64_t k) { return map.global(static_cast<int>(column[k])) / size; })
      .pattern();
}

template <int Block, class Matrix, class BlockPattern, class Writer>
void add_to_blocks(const Matrix& A, const BlockPattern& blocks, const Writer& writer) {
  constexpr int height = slice_height<typename Matrix::device_type>;
  const std::int64_t* block_offset = blocks.offsets.data();
  const int* block_column = blocks.indices.data();
  const IndexMap map = A.halo().map();
  const IndexMap block_map = blocks.columns.map();
  for_each_row(
      A, "spargo::copy_blocks", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        const int node = i / Block;
        const int* neighbours = block_column + block_offset[node];
        const auto count = static_cast<int>(block_offset[node + 1] - block_offset[node]);
        if (i % Block == 0) writer.slices.store_row(node, neighbours, count);
        for (int k = 0; k < row.length; ++k) {
          const GlobalIndex j = map.global(row.column(k));
          const std::int64_t strip =
              writer.slices.strips[node / height] + lower_bound(neighbours, count, block_map.local(j / Block));
          writer.values[((strip * Block + i % Block) * Block + j % Block) * height + node % height] += row.values[k];
        }
      });
}

}  // namespace detail

/// A copy of a matrix as dense blocks of `Block` by `Block`, for systems with that many unknowns at each node.
/// It is `SlicedMatrix` with one column index for a whole block. Blocks that are partly stored are filled with zeros.
template <ScalarType Scalar, int Block, DeviceType Device = DefaultDevice>
requires(Block >= 1) class BlockMatrix : public detail::SlicedStorage<Scalar, Device, Scalar, Block> {
 public:
  template <class Index, class Offset>
  explicit BlockMatrix(const CrsMatrix<Scalar, Device, Index, Offset>& A)
      : BlockMatrix(detail::block_pattern(A.pattern(), Block), detail::PatternGuard(A.pattern())) {
    update(A);
  }

  /// Takes new values on the same pattern.
  template <class Index, class Offset>
  void update(const CrsMatrix<Scalar, Device, Index, Offset>& A) {
    guard_.require_same(A.pattern(), "BlockMatrix");
    this->clear();
    detail::add_to_blocks<Block>(A.on(this->context()), blocks_, this->writer());
  }

 private:
  using BlockPattern = Pattern<Device, int, std::int64_t>;

  BlockMatrix(const BlockPattern& blocks, detail::PatternGuard guard)
      : detail::SlicedStorage<Scalar, Device, Scalar, Block>(blocks), blocks_(blocks), guard_(std::move(guard)) {}

  BlockPattern blocks_;
  detail::PatternGuard guard_;
};

}  // namespace spargo
