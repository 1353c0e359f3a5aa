#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <cstring>
#include <spargo/core/scalar.hpp>
#include <spargo/core/team.hpp>
#include <utility>

// Dense matrix arithmetic for one team, which has a multiple of 32 threads on a GPU. Kokkos Kernels' batched routines
// need a Kokkos team on the CPU too, and a view for each operand.

namespace spargo::detail {

/// The integers from `begin` up to `end`; empty if `end` is not larger.
struct Interval {
  int begin = 0;
  int end = 0;

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int size() const { return end - begin; }
  KOKKOS_FORCEINLINE_FUNCTION Interval operator&(Interval other) const {
    return {begin > other.begin ? begin : other.begin, end < other.end ? end : other.end};
  }
  /// Piece `index`, when this is cut into pieces of `length`.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Interval piece(int index, int length) const {
    return *this & Interval{begin + index * length, begin + (index + 1) * length};
  }
};

/// A dense matrix, stored by columns.
template <class T>
struct DenseBlock {
  T* data;
  std::int64_t stride;

  KOKKOS_FORCEINLINE_FUNCTION T& operator()(int i, int j) const { return data[i + j * stride]; }
  /// The part whose first entry is (i, j).
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION DenseBlock from(int i, int j) const { return {&(*this)(i, j), stride}; }
};

/// Shares the independent calls `body(i)` among the team.
template <class Team, class Body>
KOKKOS_FORCEINLINE_FUNCTION void for_each_in(const Team& team, Interval items, const Body& body) {
  SPARGO_INDEPENDENT
  for (int i = items.begin + team.rank(); i < items.end; i += team.size()) body(i);
}

/// Shares the independent calls `body(i, j)` among the team, with i running fastest.
template <class Team, class Body>
KOKKOS_FORCEINLINE_FUNCTION void for_each_in(const Team& team, Interval rows, Interval columns, const Body& body) {
  constexpr int lanes = Team::is_one_thread ? 1 : 32;
  if (rows.size() <= 0) return;
  for (int j = columns.begin + team.rank() / lanes; j < columns.end; j += team.size() / lanes) {
    SPARGO_INDEPENDENT
    for (int i = rows.begin + team.rank() % lanes; i < rows.end; i += lanes) body(i, j);
  }
}

/// A CPU reads whole vector registers, and drops what lies beyond an operand. So this many more elements must exist.
inline constexpr int dense_padding = 32;

#ifdef __AVX512F__
inline constexpr int register_bytes = 64;
inline constexpr int register_columns = 8;
#else
inline constexpr int register_bytes = 32;
inline constexpr int register_columns = 6;
#endif

/// The product of two vector registers of rows of A with a few rows of B. A complex row counts as two real ones.
template <class Real>
inline void multiply_in_registers(int depth, const Real* a, std::int64_t a_stride, const Real* b, std::int64_t b_stride,
                                  Real* product) {
  typedef Real Lanes __attribute__((vector_size(register_bytes)));  // NOLINT(modernize-use-using): GCC needs this form
  Lanes sums[2 * register_columns] = {};
  for (int p = 0; p < depth; ++p, a += a_stride, b += b_stride) {
    Lanes upper;
    Lanes lower;
    std::memcpy(&upper, a, register_bytes);
    std::memcpy(&lower, a + register_bytes / sizeof(Real), register_bytes);
    [&]<int... J>(std::integer_sequence<int, J...>) {
      ((sums[2 * J] += upper * b[J], sums[2 * J + 1] += lower * b[J]), ...);
    }
    (std::make_integer_sequence<int, register_columns>());
  }
  std::memcpy(product, sums, sizeof(sums));
}

template <bool Subtracts, class T>
void multiply_on_host(Interval rows, Interval columns, int depth, DenseBlock<T> A, DenseBlock<T> B, DenseBlock<T> C) {
  using Real = RealOf<T>;
  constexpr int parts = sizeof(T) / sizeof(Real);
  constexpr int height = 2 * register_bytes / sizeof(T);
  constexpr int width = register_columns / parts;
  alignas(register_bytes) Real product[register_columns][height * parts];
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
      multiply_in_registers(depth, reinterpret_cast<const Real*>(&A(i, 0)), parts * A.stride,
                            reinterpret_cast<const Real*>(&B(j, 0)), parts * B.stride, product[0]);
      if (rows.end - i >= height) {
        store(C.from(i, j), height, std::min(width, columns.end - j));
      } else {
        store(C.from(i, j), rows.end - i, std::min(width, columns.end - j));
      }
    }
  }
}

/// One GPU thread's 4 by 4 entries: every sixteenth row from `row`, in consecutive columns.
template <bool Subtracts, class T>
KOKKOS_FORCEINLINE_FUNCTION void multiply_in_thread(Interval rows, Interval columns, int depth, DenseBlock<T> A,
                                                    DenseBlock<T> B, DenseBlock<T> C) {
  int i[4];
  int j[4];
  T sums[4][4];
  SPARGO_UNROLL
  for (int k = 0; k < 4; ++k) {
    i[k] = Kokkos::min(rows.begin + 16 * k, rows.end - 1);
    j[k] = Kokkos::min(columns.begin + k, columns.end - 1);
  }
  const auto for_each_sum = [&](auto visit) {
    SPARGO_UNROLL
    for (int k = 0; k < 16; ++k) visit(sums[k / 4][k % 4], k % 4, k / 4);
  };
  const auto is_mine = [&](int r, int c) { return 16 * r < rows.size() && c < columns.size(); };
  for_each_sum([&](T& sum, int r, int c) { sum = Subtracts && is_mine(r, c) ? -C(i[r], j[c]) : T(0); });
  for (int p = 0; p < depth; ++p) for_each_sum([&](T& sum, int r, int c) { sum += A(i[r], p) * B(j[c], p); });
  for_each_sum([&](T& sum, int r, int c) {
    if (is_mine(r, c)) C(i[r], j[c]) = Subtracts ? -sum : sum;
  });
}

/// C = A B', or C -= A B', in the given rows and columns of C. A and B have `depth` columns, and are not conjugated.
template <bool Subtracts, class Team, class T>
KOKKOS_FORCEINLINE_FUNCTION void multiply_blocks(const Team& team, Interval rows, Interval columns, int depth,
                                                 DenseBlock<T> A, DenseBlock<T> B, DenseBlock<T> C) {
  if (rows.size() <= 0 || columns.size() <= 0) return;
  if constexpr (Team::is_one_thread) {
    KOKKOS_IF_ON_HOST((multiply_on_host<Subtracts>(rows, columns, depth, A, B, C);))
  } else {
    for (int j = columns.begin + team.rank() / 16 * 4; j < columns.end; j += team.size() / 4) {
      for (int i = rows.begin + team.rank() % 16; i < rows.end; i += 64)
        multiply_in_thread<Subtracts>({i, rows.end}, {j, columns.end}, depth, A, B, C);
    }
  }
}

/// y += A x, or y += A' x without conjugation, for `outputs` elements of y and `inputs` of x. A GPU team needs a thread
/// for each output, and an element of `partial` for each thread. It waits for x and y first, and for y at the end.
template <bool IsTransposed, class Team, class T>
KOKKOS_FORCEINLINE_FUNCTION void add_block_product(const Team& team, int outputs, int inputs, DenseBlock<T> A,
                                                   const T* x, T* y, [[maybe_unused]] T* partial) {
  if constexpr (!Team::is_one_thread) {
    const int width = static_cast<int>(Kokkos::bit_ceil(static_cast<unsigned>(outputs)));
    const int parts = Kokkos::min(team.size() / width, 32);
    const int i = IsTransposed ? team.rank() / parts : team.rank() % width;  // so that loads coalesce
    const int part = IsTransposed ? team.rank() % parts : team.rank() / width;
    const bool is_busy = i < outputs && part < parts;
    team.barrier();
    T sum = 0;
    constexpr int batch = 8;
    for (int first = part; first < inputs && is_busy; first += batch * parts) {
      T entries[batch];
      SPARGO_UNROLL
      for (int b = 0; b < batch; ++b) {
        const int k = first + b * parts;
        entries[b] = k >= inputs ? T(0) : IsTransposed ? A(k, i) : A(i, k);
      }
      SPARGO_UNROLL
      for (int b = 0; b < batch; ++b) sum += entries[b] * x[Kokkos::min(first + b * parts, inputs - 1)];
    }
    if (is_busy) partial[part * width + i] = sum;
    team.barrier();
    if (team.rank() < outputs) {
      T total = y[team.rank()];
      for (int k = 0; k < parts; ++k) total += partial[k * width + team.rank()];
      y[team.rank()] = total;
    }
    team.barrier();
  } else if constexpr (IsTransposed) {
    constexpr int lanes = 32 / sizeof(T);
    for (int i = 0; i < outputs; ++i) {
      T sums[2 * lanes] = {};
      int k = 0;
      for (; k + 2 * lanes <= inputs; k += 2 * lanes) {
        for (int lane = 0; lane < 2 * lanes; ++lane) sums[lane] += A(k + lane, i) * x[k + lane];
      }
      T sum = y[i];
      for (; k < inputs; ++k) sum += A(k, i) * x[k];
      for (int lane = 0; lane < lanes; ++lane) sum += sums[lane] + sums[lanes + lane];
      y[i] = sum;
    }
  } else {
    int k = 0;
    for (; k + 4 <= inputs; k += 4) {
      for_each_in(team, {0, outputs}, [&](int i) {
        y[i] += A(i, k) * x[k] + A(i, k + 1) * x[k + 1] + A(i, k + 2) * x[k + 2] + A(i, k + 3) * x[k + 3];
      });
    }
    for_each_in(team, {0, outputs}, {k, inputs}, [&](int i, int j) { y[i] += A(i, j) * x[j]; });
  }
}

/// What a team of a back end is like, for those who cut dense work into pieces.
struct DenseTuning {
  int threads;        ///< of a team
  int tile;           ///< the side of the square that one team updates
  int largest_whole;  ///< the order up to which a matrix is not worth sharing among teams
  int most_inverted;  ///< the order up to which an inverse pays, for the steps that it saves in each solve
  int product_rows;   ///< of a matrix-vector product that is shared among teams, for each
  double start_cost;  ///< of beginning on another matrix, in copies of an entry
  int teams;          ///< how many tasks keep the device evenly busy
};

template <DeviceType Device>
DenseTuning dense_tuning(const Context<Device>& context) {
  if (is_gpu<Device>) return {256, 64, 96, 512, 16, 4000, 2048};
  const int threads = context.space().concurrency();
  return {1, 192, 256, 128, 64, 400, threads == 1 ? 1 : 8 * threads};
}

}  // namespace spargo::detail
