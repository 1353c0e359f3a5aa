#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/core/scalar.hpp>
#include <spargo/core/team.hpp>

// Dense matrix arithmetic for one team, which has `dense_team_threads` threads on a GPU. Kokkos Kernels' batched
// routines need a Kokkos team on the CPU too, and a view for each operand.

namespace spargo::detail {

inline constexpr int dense_team_threads = 256;

/// Known at compile time, which spares each loop of a GPU a division.
template <class Team>
inline constexpr int threads_in = Team::is_one_thread ? 1 : dense_team_threads;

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
  for (int i = items.begin + team.rank(); i < items.end; i += threads_in<Team>) body(i);
}

/// Shares the independent calls `body(i, j)` among the team, with i running fastest.
template <class Team, class Body>
KOKKOS_FORCEINLINE_FUNCTION void for_each_in(const Team& team, Interval rows, Interval columns, const Body& body) {
  constexpr int lanes = Team::is_one_thread ? 1 : 32;
  if (rows.size() <= 0) return;
  for (int j = columns.begin + team.rank() / lanes; j < columns.end; j += threads_in<Team> / lanes) {
    SPARGO_INDEPENDENT
    for (int i = rows.begin + team.rank() % lanes; i < rows.end; i += lanes) body(i, j);
  }
}

/// B(to[i], to[j]) += A(i, j), for the first `rows` rows and the given columns of A. `to` ascends.
template <class Team, class T>
KOKKOS_FORCEINLINE_FUNCTION void add_scattered(const Team& team, int rows, Interval columns, DenseBlock<T> A,
                                               const int* to, DenseBlock<T> B) {
  constexpr int batch = 4;
  if constexpr (Team::is_one_thread) {
    for (int j = columns.begin; j < columns.end; ++j) {
      const T* from = &A(0, j);
      T* column = &B(0, to[j]);
      int i = 0;
      for (; i + batch <= rows; i += batch) {
        if (to[i + batch - 1] - to[i] == batch - 1) {  // consecutive rows, as most are, fill a vector register
          T* target = column + to[i];
          T sums[batch];
          for (int b = 0; b < batch; ++b) sums[b] = target[b] + from[i + b];
          for (int b = 0; b < batch; ++b) target[b] = sums[b];
        } else {
          for (int b = 0; b < batch; ++b) column[to[i + b]] += from[i + b];
        }
      }
      for (; i < rows; ++i) column[to[i]] += from[i];
    }
  } else {
    const int count = rows * columns.size();
    for (int first = team.rank(); first < count; first += batch * threads_in<Team>) {
      T* targets[batch];
      T sums[batch];
      SPARGO_UNROLL
      for (int b = 0; b < batch; ++b) {
        const int k = first + b * threads_in<Team> < count ? first + b * threads_in<Team> : first;
        targets[b] = &B(to[k % rows], to[columns.begin + k / rows]);
        sums[b] = *targets[b] + A(k % rows, columns.begin + k / rows);
      }
      SPARGO_UNROLL
      for (int b = 0; b < batch; ++b) *targets[b] = sums[b];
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
    const int parts = Kokkos::min(threads_in<Team> / width, 32);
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
  int tile;           ///< the side of the square that one team updates
  int largest_whole;  ///< the order up to which a matrix is not worth sharing among teams
  int most_inverted;  ///< the order up to which an inverse pays, for the steps that it saves in each solve
  int product_rows;   ///< of a matrix-vector product that is shared among teams, for each
  double start_cost;  ///< of beginning on another matrix, in copies of an entry
  int teams;          ///< how many tasks keep the device evenly busy
};

template <DeviceType Device>
DenseTuning dense_tuning(const Context<Device>& context) {
  if (is_gpu<Device>) return {64, 64, 512, 8, 3000, 2048};
  const int threads = context.space().concurrency();
  return {192, 256, 128, 64, 150, threads == 1 ? 1 : 8 * threads};
}

}  // namespace spargo::detail
