#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <spargo/core/pack.hpp>
#include <spargo/core/team_dense.hpp>
#include <utility>

// The product of two dense matrices by one team: blocked for registers on a CPU, and for scratch memory on a GPU.

namespace spargo::detail {

/// A CPU reads whole vector registers, and drops what lies beyond an operand. So this many more elements must exist.
inline constexpr int dense_padding = 32;

/// The product of two vector registers of rows of A with a few rows of B. A complex row counts as two real ones.
/// The columns are a pack, so that the sums stay in registers whatever the compiler chooses to unroll or inline.
template <int Bytes, class Real, int... J>
inline void multiply_in_registers(int depth, const Real* a, std::int64_t a_stride, const Real* b, std::int64_t b_stride,
                                  Real* product, std::integer_sequence<int, J...> /*columns*/) {
  typedef Real Lanes __attribute__((vector_size(Bytes)));  // NOLINT(modernize-use-using): GCC needs this form
  Lanes sums[2 * sizeof...(J)] = {};
  for (int p = 0; p < depth; ++p, a += a_stride, b += b_stride) {
    Lanes upper;
    Lanes lower;
    std::memcpy(&upper, a, Bytes);
    std::memcpy(&lower, a + Bytes / sizeof(Real), Bytes);
    ((sums[2 * J] += upper * b[J], sums[2 * J + 1] += lower * b[J]), ...);
  }
  std::memcpy(product, sums, sizeof(sums));
}

template <bool Subtracts, class T, int Bytes = register_bytes, int Columns = Bytes == 64 ? 8 : 6>
void multiply_on_host(Interval rows, Interval columns, int depth, DenseBlock<T> A, DenseBlock<T> B, DenseBlock<T> C) {
  using Real = RealOf<T>;
  constexpr int parts = ComplexScalar<T> ? 2 : 1;
  constexpr int height = 2 * Bytes / sizeof(T);
  constexpr int width = Columns / parts;
  alignas(Bytes) Real product[Columns][height * parts];
  const auto store = [&](DenseBlock<T> to, int row_count, int column_count) {
    for (int j = 0; j < column_count; ++j) {
      SPARGO_LANES
      for (int i = 0; i < row_count; ++i) {
        T value = product[j][i];
        if constexpr (parts == 2) {
          value = T(product[2 * j][2 * i] - product[2 * j + 1][2 * i + 1],
                    product[2 * j][2 * i + 1] + product[2 * j + 1][2 * i]);
        }
        to(i, j) = Subtracts ? to(i, j) - value : value;
      }
    }
  };
  for (int j = columns.begin; j < columns.end; j += width) {
    for (int i = rows.begin; i < rows.end; i += height) {
      multiply_in_registers<Bytes>(depth, reinterpret_cast<const Real*>(&A(i, 0)), parts * A.stride,
                                   reinterpret_cast<const Real*>(&B(j, 0)), parts * B.stride, product[0],
                                   std::make_integer_sequence<int, Columns>());
      if (rows.end - i >= height) {
        store(C.from(i, j), height, std::min(width, columns.end - j));
      } else {
        store(C.from(i, j), rows.end - i, std::min(width, columns.end - j));
      }
    }
  }
}

/// The scratch memory of a GPU team in a product: a slab of each operand.
template <class T>
struct ProductSlabs {
  static constexpr int side = 64;
  static constexpr int depth = 16;
  T a[depth][side];
  T b[depth][side];
};

/// A tile of at most 64 by 64. Each thread has 4 by 4 entries: every sixteenth row, in consecutive columns.
template <bool Subtracts, class Team, class T>
KOKKOS_FORCEINLINE_FUNCTION void multiply_tile(const Team& team, int rows, int columns, int depth, DenseBlock<T> A,
                                               DenseBlock<T> B, DenseBlock<T> C) {
  using Slabs = ProductSlabs<T>;
  auto& slabs = *reinterpret_cast<Slabs*>(team.scratch);
  const int row = team.rank() % 16;
  const int column = team.rank() / 16 * 4;
  T sums[16];
  const auto for_each_sum = [&](auto visit) {
    SPARGO_UNROLL
    for (int k = 0; k < 16; ++k) visit(sums[k], row + k % 4 * 16, column + k / 4);
  };
  for_each_sum([&](T& sum, int i, int j) { sum = Subtracts && i < rows && j < columns ? C(i, j) : T(0); });
  for (int first = 0; first < depth; first += Slabs::depth) {
    const int lane = team.rank() % Slabs::side;
    SPARGO_UNROLL
    for (int k = 0; k < 4; ++k) {
      const int p = 4 * k + team.rank() / Slabs::side;
      slabs.a[p][lane] = lane < rows && first + p < depth ? A(lane, first + p) : T(0);
      slabs.b[p][lane] = lane < columns && first + p < depth ? B(lane, first + p) : T(0);
    }
    team.barrier();
    if (column < columns) {
      SPARGO_UNROLL
      for (int p = 0; p < Slabs::depth; ++p)
        for_each_sum(
            [&](T& sum, int i, int j) { sum += (Subtracts ? -slabs.a[p][i] : slabs.a[p][i]) * slabs.b[p][j]; });
    }
    team.barrier();
  }
  for_each_sum([&](T& sum, int i, int j) {
    if (i < rows && j < columns) C(i, j) = sum;
  });
}

/// C = A B', or C -= A B', in the given rows and columns of C. A and B have `depth` columns, and are not conjugated.
/// A GPU team needs `ProductSlabs` as its scratch memory.
template <bool Subtracts, class Team, class T>
KOKKOS_FORCEINLINE_FUNCTION void multiply_blocks(const Team& team, Interval rows, Interval columns, int depth,
                                                 DenseBlock<T> A, DenseBlock<T> B, DenseBlock<T> C) {
  if (rows.size() <= 0 || columns.size() <= 0) return;
  if constexpr (Team::is_one_thread) {
    KOKKOS_IF_ON_HOST((multiply_on_host<Subtracts>(rows, columns, depth, A, B, C);))
  } else {
    constexpr int side = ProductSlabs<T>::side;
    for (int j = columns.begin; j < columns.end; j += side) {
      for (int i = rows.begin; i < rows.end; i += side)
        multiply_tile<Subtracts>(team, rows.end - i, columns.end - j, depth, A.from(i, 0), B.from(j, 0), C.from(i, j));
    }
  }
}

}  // namespace spargo::detail
