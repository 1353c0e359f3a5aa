#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/core/team.hpp>
#include <spargo/sparse/whole_blocks.hpp>
#include <vector>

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
  std::int64_t first_entry = 0;  ///< the block at which `values` begin

  struct Node {
    const Index* neighbours;
    Scalar* values;  ///< block k starts `k * shape.columns` further on
    int count;
    int stride;  ///< from one row of a block to the next
  };

  KOKKOS_FORCEINLINE_FUNCTION Node operator[](int node) const {
    const auto first = static_cast<std::int64_t>(offsets[node]);
    const auto count = static_cast<int>(offsets[node + 1] - first);
    return {neighbours + first, values + (first - first_entry) * shape.rows * shape.columns, count,
            count * shape.columns};
  }
};

template <class Scalar, class Device, class Index, class Offset>
BlockRows<Scalar, Index, Offset> block_rows(const Pattern<Device, Index, Offset>& nodes, Scalar* values,
                                            BlockShape shape) {
  return {nodes.offsets.data(), nodes.indices.data(), values, shape};
}

/// Consecutive rows of a pattern.
struct Band {
  int first = 0;
  int last = Layout::most_local_rows;
  std::int64_t first_entry = 0;
  std::int64_t entries = 0;

  /// Where those of a row's neighbours that lie in the band begin and end. Unless it has all rows, they must ascend.
  template <class Node>
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Kokkos::pair<int, int> among(const Node& row) const {
    return {first == 0 ? 0 : lower_bound(row.neighbours, row.count, first),
            last == Layout::most_local_rows ? row.count : lower_bound(row.neighbours, row.count, last)};
  }
};

template <class Pattern>
Band whole_band(const Pattern& nodes) {
  return {0, nodes.local_rows(), 0, nodes.entries()};
}

/// A few bands that each fill a GPU, or a CPU's cache, with blocks of `block_bytes`.
template <class Device, class Index, class Offset>
std::vector<Band> cut_into_bands(const Pattern<Device, Index, Offset>& nodes, std::size_t block_bytes) {
  const auto bytes = nodes.entries() * static_cast<std::int64_t>(block_bytes);
  const std::int64_t count = std::clamp<std::int64_t>(bytes / (is_gpu<Device> ? 64 << 20 : 8 << 20), 1, 8);
  std::vector<Band> bands;
  Band band{.last = 0};
  for (std::int64_t k = 1; k <= count; ++k) {
    band = {band.last, static_cast<int>(nodes.local_rows() * k / count), band.first_entry + band.entries};
    band.entries = static_cast<std::int64_t>(element(nodes.context, nodes.offsets, band.last)) - band.first_entry;
    bands.push_back(band);
  }
  return bands;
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
      // Rows of even length start at even places, which lets a GPU load pairs.
      const auto* pairs = static_cast<decltype(right)>(__builtin_assume_aligned(right, sizeof(*right) > 4 ? 16 : 8));
      for (int c = 0; c < columns; ++c) row[c] = Value(pairs[c]);
      for (int c = 0; c < columns; ++c) sum[0][c] += Value(left[m]) * row[c];
      for (int c = 0; c < columns; ++c) sum[1][c] += Value(left[a.stride + m]) * row[c];
      for (int c = 0; c < columns; ++c) sum[2][c] += Value(left[2 * a.stride + m]) * row[c];
    }
  }

  template <class Result>
  KOKKOS_FORCEINLINE_FUNCTION void store(const Result& node, int slot, int top, bool add) const {
    using Scalar = std::remove_reference_t<decltype(*node.values)>;
    for (int r = 0; r < rows; ++r) {
      Scalar* row = node.values + (top + r) * node.stride + slot * columns;
      for (int c = 0; c < columns; ++c) row[c] = Scalar(add ? Value(row[c]) + sum[r][c] : sum[r][c]);
    }
  }
};

/// For a GPU: each thread takes one tile of the result and searches B for its terms.
template <class Value, class Device, class Left, class Right, class Result>
SPARGO_LAUNCHER void gather_block_product(const Context<Device>& context, const Left& A, const Right& B,
                                          const Result& C, const int* entry_row, Band rows, Band inner) {
  using Tile = BlockTile<Value>;
  const int tiles = C.shape.rows / Tile::rows;
  for_each(
      context, "spargo::block_product", rows.entries * tiles, KOKKOS_LAMBDA(std::int64_t thread) {
        const std::int64_t entry = rows.first_entry + thread / tiles;
        const int top = static_cast<int>(thread % tiles) * Tile::rows;
        const int node = entry_row[entry];
        const auto column = C.neighbours[entry];
        const auto a = A[node];
        const auto terms = inner.among(a);
        if (terms.first == terms.second && inner.first > 0) return;
        Tile tile;
        for (int k = terms.first; k < terms.second; ++k) {
          const auto b = B[static_cast<int>(a.neighbours[k])];
          const int e = find_in(b.neighbours, b.count, column);
          if (e >= 0) tile.add(a, k, top, b, e, A.shape.columns);
        }
        tile.store(C[node], static_cast<int>(entry - static_cast<std::int64_t>(C.offsets[node])), top, inner.first > 0);
      });
}

/// For a CPU: a thread takes whole rows, and a table with a place for every column says where each term goes.
template <class Value, class Device, class Index, class Offset, class Left, class Right, class Result>
void scatter_block_product(const Left& A, const Right& B, const Pattern<Device, Index, Offset>& nodes, const Result& C,
                           Band rows, Band inner) {
  using Tile = BlockTile<Value>;
  const std::int64_t n = rows.last - rows.first;
  const int tiles = C.shape.rows / Tile::rows;
  constexpr int run = 16;
  const auto parts = static_cast<int>(std::min<std::int64_t>(divide_up(n, run), nodes.context.space().concurrency()));
  const std::int64_t most_tiles = nodes.longest_row * tiles;
  const TeamShape shape{parts, 1, most_tiles * sizeof(Tile) + nodes.columns.size() * sizeof(int)};
  for_each_team(nodes.context, "spargo::block_product", shape, [=](const Team<Device>& team, int part) {
    auto* sums = reinterpret_cast<Tile*>(team.scratch);
    auto* slot_of = reinterpret_cast<int*>(sums + most_tiles);
    // Runs of rows are dealt in turn, since those that meet `inner` lie together.
    for (std::int64_t turn = 0; (turn / run * parts + part) * run + turn % run < n; ++turn) {
      const int node = rows.first + static_cast<int>((turn / run * parts + part) * run + turn % run);
      const auto a = A[node];
      const auto [first, last] = inner.among(a);
      if (first == last && inner.first > 0) continue;
      const auto c = C[node];
      for (int slot = 0; slot < c.count; ++slot) slot_of[c.neighbours[slot]] = slot;
      std::fill_n(sums, c.count * tiles, Tile{});
      for (int k = first; k < last; ++k) {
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
      for (int t = 0; t < c.count * tiles; ++t) sums[t].store(c, t / tiles, t % tiles * Tile::rows, inner.first > 0);
    }
  });
}

/// Whether `BlockProduct` can compute blocks of this shape.
inline bool has_block_product(BlockShape shape) {
  return !shape.is_diagonal && shape.rows % BlockTile<double>::rows == 0 && shape.columns == BlockTile<double>::columns;
}

/// Computes products on the pattern `nodes`, summed in the precision of `Value`.
template <class Value, class Device, class Index, class Offset>
class BlockProduct {
 public:
  explicit BlockProduct(const Pattern<Device, Index, Offset>& nodes) : nodes_(nodes) {
    if constexpr (is_gpu<Device>) entry_rows_ = entry_rows(nodes);
  }

  /// The `rows` of C = A B, from the `inner` rows of B, none of which repeats a column. Later bands add to the first.
  template <class Left, class Right, class Result>
  void multiply(const Left& A, const Right& B, const Result& C, Band rows, Band inner = {}) const {
    if constexpr (is_gpu<Device>) {
      gather_block_product<Value>(nodes_.context, A, B, C, entry_rows_.data(), rows, inner);
    } else {
      scatter_block_product<Value>(A, B, nodes_, C, rows, inner);
    }
  }

 private:
  Pattern<Device, Index, Offset> nodes_;
  Array<int, Device> entry_rows_;
};

}  // namespace spargo::detail
