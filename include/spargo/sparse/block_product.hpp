#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/core/team.hpp>
#include <spargo/sparse/whole_blocks.hpp>

// Products of local matrices with whole blocks. Columns are looked up once for a block, and sums need no atomics.
// The block spgemm of Kokkos Kernels takes square blocks of one size and one precision only.

namespace spargo::detail {

/// The values of a matrix with whole blocks, on the pattern of its nodes.
template <class Scalar, class Index, class Offset>
struct BlockRows {
  const Offset* offsets;
  const Index* neighbours;
  Scalar* values;
  BlockShape shape;

  struct Node {
    const Index* neighbours;
    Scalar* values;  ///< block k starts `k * shape.columns` further on
    int count;
    int stride;  ///< from one row of a block to the next
  };

  KOKKOS_FORCEINLINE_FUNCTION Node operator[](int node) const {
    const auto first = static_cast<std::int64_t>(offsets[node]);
    const auto count = static_cast<int>(offsets[node + 1] - first);
    return {neighbours + first, values + first * shape.rows * shape.columns, count, count * shape.columns};
  }
};

template <class Scalar, class Device, class Index, class Offset>
BlockRows<Scalar, Index, Offset> block_rows(const Pattern<Device, Index, Offset>& nodes, Scalar* values,
                                            BlockShape shape) {
  return {nodes.offsets.data(), nodes.indices.data(), values, shape};
}

/// The position of `value` in a short list without repeats, or -1. It has no branch to mispredict.
template <class Index>
KOKKOS_FORCEINLINE_FUNCTION int find_in(const Index* list, int count, Index value) {
  int position = -1;
  for (int k = 0; k < count; ++k) position = list[k] == value ? k : position;
  return position;
}

/// The pattern of A B, unsorted, for a B with short rows. It takes a thread for each row.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Pattern<Device, Index, Offset> narrow_product_pattern(const Pattern<Device, Index, Offset>& A,
                                                                      const Pattern<Device, Index, Offset>& B) {
  const Context<Device> context = A.context.pooled();
  const int n = A.local_rows();
  const std::int64_t room = B.longest_row;
  const Array<Index, Device> lists(context, "spargo::block_product::lists", A.entries() * room);
  const Array<Offset, Device> offsets(context, "spargo::offsets", n + 1);
  const Offset* a_offset = A.offsets.data();
  const Index* a_column = A.indices.data();
  const Offset* b_offset = B.offsets.data();
  const Index* b_column = B.indices.data();
  Index* all_lists = lists.data();
  Offset* offset = offsets.data();
  for_each(
      context, "spargo::block_product::pattern", n,
      KOKKOS_LAMBDA(int i) {
        Index* list = all_lists + a_offset[i] * room;
        int count = 0;
        std::uint64_t seen = 0;  // a filter that spares most searches of new columns
        Index recent[16];        // and a cache that spares most of the old
        for (Offset k = a_offset[i]; k < a_offset[i + 1]; ++k) {
          for (Offset e = b_offset[a_column[k]], end = b_offset[a_column[k] + 1]; e < end; ++e) {
            const Index j = b_column[e];
            const unsigned slot = static_cast<unsigned>(j) * 0x9e3779b1U >> 28;
            if ((seen >> slot & 1) != 0 && recent[slot] == j) continue;
            if ((seen >> slot & 1) == 0 || find_in(list, count, j) < 0) list[count++] = j;
            seen |= std::uint64_t{1} << slot;
            recent[slot] = j;
          }
        }
        offset[i] = count;
      },
      256);
  const Lengths lengths = lengths_to_offsets(context, offsets);
  const Array<Index, Device> indices(context, "spargo::columns", lengths.total);
  Index* column = indices.data();
  for_each_list(
      context, "spargo::block_product::compress", n, KOKKOS_LAMBDA(int i, int lane) {
        for (auto k = static_cast<Offset>(lane); k < offset[i + 1] - offset[i]; k += list_lanes<Device>)
          column[offset[i] + k] = all_lists[a_offset[i] * room + k];
      });
  return {context, A.rows, B.columns, offsets, indices, lengths.longest};
}

/// The part of a block of the product that one thread keeps in registers. Blocks are whole numbers of tiles high.
template <class Value>
struct BlockTile {
  static constexpr int rows = 3;
  static constexpr int columns = 6;
  Value sum[rows][columns] = {};

  /// Adds rows `top` and on of block k of `a`, times block e of `b`.
  template <class Left, class Right>
  KOKKOS_FORCEINLINE_FUNCTION void add(const Left& a, int k, int top, const Right& b, int e, int inner) {
    const auto* left = a.values + top * a.stride + k * inner;
    const auto* right = b.values + e * columns;
    for (int m = 0; m < inner; ++m, right += b.stride) {
      Value row[columns];
      for (int c = 0; c < columns; ++c) row[c] = Value(right[c]);
      for (int c = 0; c < columns; ++c) sum[0][c] += Value(left[m]) * row[c];
      for (int c = 0; c < columns; ++c) sum[1][c] += Value(left[a.stride + m]) * row[c];
      for (int c = 0; c < columns; ++c) sum[2][c] += Value(left[2 * a.stride + m]) * row[c];
    }
  }

  template <class Result>
  KOKKOS_FORCEINLINE_FUNCTION void store(const Result& node, int slot, int top) const {
    using Scalar = std::remove_reference_t<decltype(*node.values)>;
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < columns; ++c) node.values[(top + r) * node.stride + slot * columns + c] = Scalar(sum[r][c]);
    }
  }
};

/// For a GPU: each thread takes one tile of the result and searches B for its terms.
template <class Value, class Device, class Index, class Offset, class Left, class Right, class Result>
SPARGO_LAUNCHER void gather_block_product(const Left& A, const Right& B, const Pattern<Device, Index, Offset>& nodes,
                                          const Result& C) {
  using Tile = BlockTile<Value>;
  const Array<int, Device> rows = entry_rows(nodes);
  const int* row = rows.data();
  const int tiles = C.shape.rows / Tile::rows;
  for_each(
      nodes.context, "spargo::block_product", nodes.entries() * tiles, KOKKOS_LAMBDA(std::int64_t thread) {
        const std::int64_t entry = thread / tiles;
        const int top = static_cast<int>(thread % tiles) * Tile::rows;
        const int node = row[entry];
        const Index column = C.neighbours[entry];
        const auto a = A[node];
        Tile tile;
        for (int k = 0; k < a.count; ++k) {
          const auto b = B[static_cast<int>(a.neighbours[k])];
          const int e = find_in(b.neighbours, b.count, column);
          if (e >= 0) tile.add(a, k, top, b, e, A.shape.columns);
        }
        tile.store(C[node], static_cast<int>(entry - static_cast<std::int64_t>(C.offsets[node])), top);
      });
}

/// For a CPU: a thread takes whole rows, and a table with a place for every column says where each term goes.
template <class Value, class Device, class Index, class Offset, class Left, class Right, class Result>
void scatter_block_product(const Left& A, const Right& B, const Pattern<Device, Index, Offset>& nodes,
                           const Result& C) {
  using Tile = BlockTile<Value>;
  const std::int64_t n = nodes.local_rows();
  const int tiles = C.shape.rows / Tile::rows;
  const auto parts = static_cast<int>(std::min<std::int64_t>(divide_up(n, 8), 4 * nodes.context.space().concurrency()));
  const std::int64_t most_tiles = nodes.longest_row * tiles;
  const TeamShape shape{parts, 1, most_tiles * sizeof(Tile) + nodes.columns.size() * sizeof(int)};
  for_each_team(nodes.context, "spargo::block_product", shape, [=](const Team<Device>& team, int part) {
    auto* sums = reinterpret_cast<Tile*>(team.scratch);
    auto* slot_of = reinterpret_cast<int*>(sums + most_tiles);
    for (auto node = static_cast<int>(n * part / parts); node < n * (part + 1) / parts; ++node) {
      const auto a = A[node];
      const auto c = C[node];
      for (int slot = 0; slot < c.count; ++slot) slot_of[c.neighbours[slot]] = slot;
      std::fill_n(sums, c.count * tiles, Tile{});
      for (int k = 0; k < a.count; ++k) {
        const auto b = B[static_cast<int>(a.neighbours[k])];
        for (int t = 0; t < tiles; ++t) {
          for (int e = 0; e < b.count; ++e) {
            Tile& sum = sums[slot_of[b.neighbours[e]] * tiles + t];
            Tile local = sum;  // which no load can alias
            local.add(a, k, t * Tile::rows, b, e, A.shape.columns);
            sum = local;
          }
        }
      }
      for (int t = 0; t < c.count * tiles; ++t) sums[t].store(c, t / tiles, t % tiles * Tile::rows);
    }
  });
}

/// Whether `multiply_block_rows` can compute blocks of this shape.
inline bool has_block_product(BlockShape shape) {
  return !shape.is_diagonal && shape.rows % BlockTile<double>::rows == 0 && shape.columns == BlockTile<double>::columns;
}

/// C = A B, summed in the precision of `Value`. `nodes` is the pattern of C, and no row of B repeats a column.
template <class Value, class Device, class Index, class Offset, class Left, class Right, class Result>
void multiply_block_rows(const Left& A, const Right& B, const Pattern<Device, Index, Offset>& nodes, const Result& C) {
  if constexpr (is_gpu<Device>) {
    gather_block_product<Value>(A, B, nodes, C);
  } else {
    scatter_block_product<Value>(A, B, nodes, C);
  }
}

}  // namespace spargo::detail
