#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <bit>
#include <cstdint>
#include <spargo/core/team.hpp>
#include <spargo/sparse/interleaved_rows.hpp>
#include <spargo/sparse/sliced_matrix.hpp>

// The product with interleaved columns. Kokkos Kernels' spmv for several vectors takes no epilogue, and no slices.

namespace spargo::detail {

/// An epilogue sees row i of column c as row i * Width + c. One that has numbers for each row of the matrix offers
/// `of_row(i)`, which returns the epilogue for that row's columns.
template <class Epilogue>
KOKKOS_FORCEINLINE_FUNCTION decltype(auto) epilogue_of_row(const Epilogue& epilogue, [[maybe_unused]] int i) {
  if constexpr (requires { epilogue.of_row(i); }) {
    return epilogue.of_row(i);
  } else {
    return epilogue;
  }
}

/// The nodes of some tiles. A node is a row, or a row of blocks.
struct TiledNodes {
  Tiles tiles;
  int tile_size;
  int count;  ///< of all tiles

  [[nodiscard]] int places() const { return tiles.count * tile_size; }

  /// `count` or more if there is no node at that place.
  KOKKOS_FORCEINLINE_FUNCTION int operator[](int place) const {
    if (tiles.list == nullptr) return place;
    return place / tile_size < tiles.count ? tiles[place / tile_size] * tile_size + place % tile_size : count;
  }
};

/// For a GPU. A thread multiplies 16 bytes of the columns by every `ways`-th entry of a node. The sums then change
/// hands in scratch memory, so that the epilogue runs with consecutive threads on consecutive elements.
template <class Sum, int Width, class Scalar, class Device, class Reader, class Epilogue>
struct InterleavedTeam {
  static constexpr int threads = 128;
  static constexpr int block = Reader::block;
  static constexpr int lanes = std::min<int>(Width, 16 / sizeof(Scalar));
  static constexpr int parts = Width / lanes;
  static constexpr int batch = block == 1 ? 4 : 1;
  static constexpr std::size_t scratch_bytes = threads * block * lanes * sizeof(Scalar);
  struct alignas(lanes * sizeof(Scalar)) Part : Sums<Scalar, lanes> {};

  Reader reader;
  TiledNodes nodes;
  int ways_log2;
  const Scalar* x;
  Epilogue epilogue;

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int team_nodes() const { return threads / parts >> ways_log2; }

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Team<Device>& team, int index) const {
    const int part = team.rank() % parts;
    const int way = team.rank() / parts & ((1 << ways_log2) - 1);
    const int own = team.rank() / parts >> ways_log2;
    const int first = index * team_nodes();
    Part sums[block] = {};
    if (const int node = nodes[first + own]; node < nodes.count) {
      announce_row(epilogue_of_row(epilogue, node * block), node * block * Width + part * lanes);
      add_entries(reader[node], way, reinterpret_cast<const Part*>(x) + part, sums);
    }
    SPARGO_UNROLL
    for (int r = 0; r < block; ++r)
      reinterpret_cast<Part*>(team.scratch)[((way * team_nodes() + own) * block + r) * parts + part] = sums[r];
    team.barrier();

    Sum total{};
    const int elements = team_nodes() * block * Width;
    for (int e = team.rank(); e < elements; e += threads) {
      const int node = nodes[first + e / (block * Width)];
      if (node >= nodes.count) continue;
      Scalar product = 0;
      for (int w = 0; w < 1 << ways_log2; ++w)
        product += reinterpret_cast<const Scalar*>(team.scratch)[w * elements + e];
      const int at = node * block * Width + e % (block * Width);
      add_result(total, epilogue_of_row(epilogue, at / Width), at, product * float{Reader::unit});
    }
    return total;
  }

  template <class Node>
  KOKKOS_FORCEINLINE_FUNCTION void add_entries(const Node& node, int way, const Part* operands,
                                               Part (&sums)[block]) const {
    for (int k = way; k < node.length; k += batch << ways_log2) {
      int columns[batch];
      Scalar values[batch][block * block];
      SPARGO_UNROLL
      for (int b = 0; b < batch; ++b) {
        const int entry = k + (b << ways_log2);
        columns[b] = node.column(entry < node.length ? entry : k);
        SPARGO_UNROLL
        for (int e = 0; e < block * block; ++e) values[b][e] = entry < node.length ? node.value(entry, e) : Scalar(0);
      }
      SPARGO_UNROLL
      for (int b = 0; b < batch; ++b) {
        SPARGO_UNROLL
        for (int c = 0; c < block; ++c) {
          const Part operand = operands[(std::int64_t{columns[b]} * block + c) * parts];
          SPARGO_UNROLL
          for (int e = 0; e < block * lanes; ++e)
            sums[e / lanes][e % lanes] += values[b][e / lanes * block + c] * operand[e % lanes];
        }
      }
    }
  }
};

/// For a CPU, which takes a tile at a time, with the columns in vector lanes.
template <class Sum, int Width, class Device, class Reader, class Scalar, class Epilogue>
Sum multiply_tiles_on_host(const Context<Device>& context, const char* label, const Reader& reader, TiledNodes nodes,
                           const Scalar* x, const Epilogue& epilogue) {
  constexpr int block = Reader::block;
  constexpr int height = slice_height<Device>;
  const int grain = divide_up(8192, nodes.tile_size * block * block * (1 + reader.typical_length));
  return for_each_host_block<Sum>(context, label, nodes.tiles.count, grain, [&](int begin, int end) {
    const Reader local_reader = reader;  // copies that no store can alias
    const Epilogue local_epilogue = epilogue;
    Sum totals[Width] = {};
    for (int index = begin; index < end; ++index) {
      const int start = nodes.tiles[index] * nodes.tile_size;
      for (int first = start, last = std::min(start + nodes.tile_size, nodes.count); first < last; first += height) {
        const int count = std::min(height, last - first);
        alignas(64) Scalar sums[height * block][Width];
        local_reader.multiply_tile(first, count, x, sums);
        for (int r = 0; r < count * block; ++r) {
          const int i = first * block + r;
          const auto& row_epilogue = epilogue_of_row(local_epilogue, i);
          SPARGO_LANES
          for (int c = 0; c < Width; ++c) add_result(totals[c], row_epilogue, i * Width + c, sums[r][c] * Reader::unit);
        }
      }
    }
    Sum total{};
    for (const Sum& sum : totals) total += sum;
    return total;
  });
}

template <class Sum, int Width, class Matrix, class Reader, class Epilogue>
Sum interleaved_product(const Matrix& A, const Reader& reader, const char* label, const typename Matrix::vector_type& x,
                        const Epilogue& epilogue) {
  using Scalar = typename Matrix::scalar_type;
  using Device = typename Matrix::device_type;
  using Item = Sums<Scalar, Reader::block * Width>;
  count_product(A.local_bytes() + x.local_size() * sizeof(Scalar));
  const auto& overlap = A.prepare_products();
  const int count = A.row_layout().local_size() / Reader::block;
  return overlap.template run_wide<Sum>(
      A.context(), reinterpret_cast<const Item*>(x.data()), [&](Tiles tiles, const Item* items) {
        const TiledNodes nodes{tiles, overlap.tile_rows(), count};
        const auto* source = reinterpret_cast<const Scalar*>(items);
        if (tiles.count == 0) return Sum{};
        if constexpr (is_gpu<Device>) {
          using Kernel = InterleavedTeam<Sum, Width, Scalar, Device, Reader, Epilogue>;
          const unsigned ways = std::clamp(reader.useful_ways(), 1, 32 / Kernel::parts);
          const Kernel kernel{reader, nodes, static_cast<int>(std::bit_width(ways)) - 1, source, epilogue};
          const int teams = divide_up(nodes.places(), kernel.team_nodes());
          return for_each_team<Sum>(A.context(), label, {teams, Kernel::threads, Kernel::scratch_bytes}, kernel);
        } else {
          return multiply_tiles_on_host<Sum, Width>(A.context(), label, reader, nodes, source, epilogue);
        }
      });
}

/// A matrix whose storage has a reader.
template <class Matrix>
concept Interleavable = requires(const Matrix& A) {
  reader_of(A);
};

/// `multiply_rows` for `Width` interleaved columns, which reads the matrix once. x must be aligned to 16 bytes.
template <int Width, class Sum = Nothing, Interleavable Matrix, class Epilogue>
Sum multiply_columns(const Matrix& A, const char* label, const typename Matrix::vector_type& x,
                     const Epilogue& epilogue) {
  if constexpr (Width == 1) {
    return A.template multiply_rows<Sum>(label, x, epilogue);
  } else {
    return interleaved_product<Sum, Width>(A, reader_of(A), label, x, epilogue);
  }
}

}  // namespace spargo::detail
