#pragma once

#include <Kokkos_BitManipulation.hpp>
#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/sparse/node_schedule.hpp>
#include <spargo/sparse/split_matrix.hpp>
#include <type_traits>

// Solves with D (I + L) (I + U), where a `SplitMatrix` holds L, U and the inverse of D. With unit triangles, one
// multiply-add is all that separates the result of a row from that of the next, and the rows of a block are
// independent. The triangular solves of Kokkos Kernels launch a kernel for each level, which alone takes longer than
// these do.

namespace spargo::detail {

/// x = c - T x, where T is a strict triangle. c is `source`, or for the first triangle `inverse` times `source`.
template <class Scalar>
struct TriangularSystem {
  int block_size;
  TriangleArrays<Scalar> triangle;
  Renumbering to_old;
  const Scalar* inverse;  ///< if not null, `source` has the old numbering
  const Scalar* source;
  Scalar* x;
  Scalar* result;  ///< if not null, receives x in the old numbering

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Scalar right_hand_side(int size, int i, int r) const {
    if (inverse == nullptr) return source[i * size + r];
    return row_times(block_row(inverse, size, i, r), size, source + to_old(i) * size);
  }
};

/// A run of nodes on a CPU. `source` and `x` may be the same.
template <int Block, Direction Way, class Scalar>
struct SubstituteRun {
  static constexpr int stride = Way == Direction::forward ? 1 : -1;
  static constexpr int ahead = 2048 * stride;
  TriangularSystem<Scalar> system;

  template <class Team>
  void operator()(const Team& /*team*/, int first, int last) const {
    const int size = Block > 0 ? Block : system.block_size;
    Scalar sum[Block > 0 ? Block : largest_split_block] = {};
    for (int i = stride > 0 ? first : last - 1, previous = -1; i >= first && i < last; previous = i, i += stride) {
      const Scalar newest = sum[0];
      for (int r = 0; r < size; ++r) sum[r] = system.right_hand_side(size, i, r);
      const NodeList row = system.triangle.lists[i];
      const Scalar* blocks = block_row(system.triangle.blocks, size, row.start);
      prefetch<ahead>(row.nodes);
      prefetch<ahead>(blocks);
      // The nearest neighbour comes last. If it is the row before, reading it back would be most of a short row's time.
      const int nearest = stride > 0 ? row.size - 1 : 0;
      const bool follows = Block == 1 && row.size > 0 && row.nodes[nearest] == previous;
      for (int left = row.size - (follows ? 1 : 0), k = row.size - 1 - nearest; left > 0; --left, k += stride)
        subtract(block_row(blocks, size, k), size, system.x + row.nodes[k] * size, sum);
      if (follows) sum[0] -= blocks[nearest] * newest;
      for (int r = 0; r < size; ++r) system.x[i * size + r] = sum[r];
      for (int r = 0; r < size && system.result != nullptr; ++r) system.result[system.to_old(i) * size + r] = sum[r];
    }
  }

  static KOKKOS_FORCEINLINE_FUNCTION void subtract(const Scalar* block, int size, const Scalar* x, Scalar* sum) {
    for (int e = 0; e < size * size && Block != 1; e += 64 / sizeof(Scalar)) prefetch<ahead>(block + e);
    for (int r = 0; r < size; ++r) sum[r] -= row_times(block + r * size, size, x);
  }
};

/// A number that one GPU thread hands to others. Until it arrives its bits are all ones, a NaN that `publish` never
/// stores. So the number is its own flag, and costs one trip through the cache and no fence.
template <class Scalar>
struct Handover {
  using Real = RealOf<Scalar>;
  using Bits = std::conditional_t<sizeof(Real) == 8, std::uint64_t, std::uint32_t>;
  static constexpr int parts = ComplexScalar<Scalar> ? 2 : 1;
  Bits bits[parts];

  static KOKKOS_FORCEINLINE_FUNCTION Scalar pending() {
    Handover all_ones{};
    for (Bits& part : all_ones.bits) part = ~Bits{0};
    return all_ones.value();
  }
  static KOKKOS_FORCEINLINE_FUNCTION Handover of(Scalar value) {
    Handover result{};
    result.bits[parts - 1] = Kokkos::bit_cast<Bits>(Real(Kokkos::imag(value)));
    result.bits[0] = Kokkos::bit_cast<Bits>(Real(Kokkos::real(value)));
    return result;
  }
  static KOKKOS_FORCEINLINE_FUNCTION void publish(Scalar* to, Scalar value) {
    const Handover own = of(value);
    for (int p = 0; p < parts; ++p)
      post(reinterpret_cast<Bits*>(to) + p, own.bits[p] == ~Bits{0} ? own.bits[p] >> 1 : own.bits[p]);
  }

  static KOKKOS_FORCEINLINE_FUNCTION void await(const Scalar* from) {
    while (peek(reinterpret_cast<const Bits*>(from)) == ~Bits{0}) {
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void poll(const Scalar* from) {
    for (int p = 0; p < parts; ++p) bits[p] = peek(reinterpret_cast<const Bits*>(from) + p);
  }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION bool is_pending() const {
    return bits[0] == ~Bits{0} || bits[parts - 1] == ~Bits{0};
  }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Scalar value() const {
    if constexpr (ComplexScalar<Scalar>) {
      return {Kokkos::bit_cast<Real>(bits[0]), Kokkos::bit_cast<Real>(bits[1])};
    } else {
      return Kokkos::bit_cast<Real>(bits[0]);
    }
  }
};

/// A tile on a GPU, with a thread for each row. It loads `Batch` entries, and only then waits for their unknowns.
template <int Block, int Batch, class Scalar>
struct SubstituteTile {
  TriangularSystem<Scalar> system;
  Direction direction;
  Scalar* spent;  ///< the other triangle's x, which this pass makes pending again

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, LevelTile tile) const {
    const int size = Block > 0 ? Block : system.block_size;
    const int i = tile.first + team.rank() / size;
    const int r = team.rank() % size;
    if (i >= tile.last) return;
    const NodeList row = system.triangle.lists[i];
    if (row.size > 0) fetch_early(row.nodes), fetch_early(block_row(system.triangle.blocks, size, row.start, r));
    const int target = system.result != nullptr ? system.to_old(i) * size + r : 0;
    Scalar sum = system.right_hand_side(size, i, r);
    for (int step = 0, c = 0; step < row.size;) {
      Scalar entries[Batch];
      int columns[Batch];
      Handover<Scalar> unknowns[Batch];
      SPARGO_UNROLL
      for (int b = 0; b < Batch; ++b) {
        const bool exists = step < row.size;
        const int k = direction == Direction::forward ? step : row.size - 1 - step;
        entries[b] = exists ? block_row(system.triangle.blocks, size, row.start + k, r)[c] : Scalar(0);
        columns[b] = exists ? row.nodes[k] * size + c : 0;
        unknowns[b] = Handover<Scalar>::of(exists ? Handover<Scalar>::pending() : Scalar(0));
        if (++c == size) c = 0, ++step;
      }
      // Until its turn is near, a warp watches one word. If all polled all their unknowns, they would clog the cache.
      if (!poll(columns, unknowns)) {
        if (tile.herald >= 0) Handover<Scalar>::await(system.x + std::int64_t{tile.herald} * size);
        tile.herald = -1;
        while (!poll(columns, unknowns)) {
        }
      }
      SPARGO_UNROLL
      for (int b = 0; b < Batch; ++b) sum -= entries[b] * unknowns[b].value();
    }
    Handover<Scalar>::publish(system.x + i * size + r, sum);
    if (system.result != nullptr) system.result[target] = sum;
    // Not sooner: a store to a word whose load is still under way holds up every load of the multiprocessor.
    spent[i * size + r] = Handover<Scalar>::pending();
  }

  /// Returns whether all have arrived.
  KOKKOS_FORCEINLINE_FUNCTION bool poll(const int (&columns)[Batch], Handover<Scalar> (&unknowns)[Batch]) const {
    SPARGO_UNROLL
    for (int b = 0; b < Batch; ++b) {
      if (unknowns[b].is_pending()) unknowns[b].poll(system.x + columns[b]);
    }
    bool is_waiting = false;
    SPARGO_UNROLL
    for (int b = 0; b < Batch; ++b) is_waiting |= unknowns[b].is_pending();
    return !is_waiting;
  }
};

/// Exact solves by substitution, and their work space.
template <ScalarType Scalar, DeviceType Device>
class Substitution {
 public:
  using Factors = SplitMatrix<Scalar, Device>;

  explicit Substitution(const Factors& factors)
      : y_(factors.context, "spargo::forward", is_gpu<Device> || !factors.ordering.is_identity() ? factors.rows() : 0),
        x_(factors.context, "spargo::backward", is_gpu<Device> ? factors.rows() : 0) {
    if constexpr (is_gpu<Device>) fill(factors.context, y_, Handover<Scalar>::pending());
  }

  /// z = (D (I + L) (I + U))^-1 r, or without U if `is_lower_only`; then r and z must differ.
  void solve(const Factors& factors, const NodeSchedule<Device>& schedule, const Scalar* r, Scalar* z,
             bool is_lower_only) const {
    const SplitArrays<Scalar> F = factors.arrays();
    Scalar* y = y_.empty() ? z : y_.data();
    Scalar* x = x_.empty() ? y : x_.data();
    Scalar* result = y == z ? nullptr : z;
    pass<Direction::forward>(factors, schedule, x,
                             {F.block_size, F.lower, F.to_old, F.diagonal, r, y, is_lower_only ? result : nullptr});
    if (!is_lower_only) {
      pass<Direction::backward>(factors, schedule, y, {F.block_size, F.upper, F.to_old, nullptr, y, x, result});
    } else if constexpr (is_gpu<Device>) {
      fill(factors.context, y_, Handover<Scalar>::pending());
    }
  }

 private:
  template <Direction Way>
  static void pass(const Factors& factors, const NodeSchedule<Device>& schedule, [[maybe_unused]] Scalar* spent,
                   const TriangularSystem<Scalar>& system) {
    const char* label = Way == Direction::forward ? "spargo::substitute::forward" : "spargo::substitute::backward";
    if constexpr (is_gpu<Device>) {
      const std::int64_t entries = (Way == Direction::forward ? factors.lower : factors.upper).size();
      if (factors.block_size == 1 && entries <= std::int64_t{4} * factors.rows()) {
        schedule.run_eagerly(label, Way, SubstituteTile<1, 4, Scalar>{system, Way, spent});
      } else {
        schedule.run_eagerly(label, Way, SubstituteTile<0, 15, Scalar>{system, Way, spent});
      }
    } else {
      with_split_block(factors.block_size, [&](auto block) {
        schedule.for_each_run(label, Way, SubstituteRun<decltype(block)::value, Way, Scalar>{system});
      });
    }
  }

  Array<Scalar, Device> y_, x_;
};

}  // namespace spargo::detail
