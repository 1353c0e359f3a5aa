#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/core/team.hpp>
#include <spargo/sparse/overlap.hpp>

// The kernel behind the product in compressed row form and numeric assembly. Kokkos Kernels' spmv takes no epilogue.

namespace spargo::detail {

/// `count` consecutive ranges of terms, bounded by `offsets`.
template <class Offset>
struct Segments {
  const Offset* offsets;
  int count;
  std::int64_t terms;
};

/// A GPU team takes about `batch` terms for each thread, and at most `rounds` segments.
struct StreamShape {
  static constexpr int threads = 128;
  static constexpr int batch = 8;
  static constexpr int rounds = 4;
  static constexpr int chunk = threads * batch;
};

/// How many segments make a tile.
template <DeviceType Device>
int segments_per_tile(int segments, std::int64_t terms) {
  if (!is_gpu<Device>) return 16;
  const double mean = std::max(1.0, static_cast<double>(terms) / std::max(1, segments));
  return std::clamp(static_cast<int>(0.9 * StreamShape::chunk / mean), 1, StreamShape::threads * StreamShape::rounds);
}

/// A team computes a chunk of terms with coalesced loads, whatever segments they belong to, and leaves them in scratch
/// memory. Then each thread adds up those of its own segments.
template <class Sum, class Value, class Device, class Offset, class Term, class Epilogue>
struct StreamedSum : StreamShape {
  Segments<Offset> segments;
  int tile_size;
  Tiles tiles;
  Term term;
  Epilogue epilogue;

  KOKKOS_FORCEINLINE_FUNCTION Sum operator()(const Team<Device>& team, int index) const {
    auto* terms = reinterpret_cast<Value*>(team.scratch);
    const int first = tiles[index] * tile_size;
    const int last = Kokkos::min(first + tile_size, segments.count);
    const auto end = static_cast<std::int64_t>(segments.offsets[last]);
    Value sums[rounds] = {};
    for (auto start = static_cast<std::int64_t>(segments.offsets[first]); start < end; start += chunk) {
      const int size = static_cast<int>(Kokkos::min<std::int64_t>(chunk, end - start));
      Value loaded[batch];
      SPARGO_UNROLL
      for (int b = 0; b < batch; ++b)
        loaded[b] = term(static_cast<Offset>(start) + Kokkos::min(b * threads + team.rank(), size - 1));
      SPARGO_UNROLL
      for (int b = 0; b < batch; ++b) terms[b * threads + team.rank()] = loaded[b];
      team.barrier();
      SPARGO_UNROLL
      for (int round = 0; round < rounds; ++round) {
        const int i = first + round * threads + team.rank();
        if (i >= last) break;
        const int stop = place(segments.offsets[i + 1], start, size);
        for (int k = place(segments.offsets[i], start, size); k < stop; ++k) sums[round] += terms[k];
      }
      if (start + chunk < end) team.barrier();
    }
    Sum total{};
    SPARGO_UNROLL
    for (int round = 0; round < rounds; ++round) {
      const int i = first + round * threads + team.rank();
      if (i < last) add_result(total, epilogue, i, sums[round]);
    }
    return total;
  }

  KOKKOS_FORCEINLINE_FUNCTION static int place(Offset offset, std::int64_t start, int size) {
    return static_cast<int>(Kokkos::clamp<std::int64_t>(static_cast<std::int64_t>(offset) - start, 0, size));
  }
};

/// Rows are too short for vector instructions to pay, and the exit in the middle keeps compilers from trying. Two sums
/// halve the chain of additions.
template <class Value, class Offset, class Term>
inline Value sum_on_host(Offset k, Offset end, const Term& term) {
  Value even{};
  Value odd{};
  while (k < end) {
    even += term(k++);
    if (k == end) break;
    odd += term(k++);
  }
  return even + odd;
}

/// Calls `epilogue(i, sum of term(k) over segment i)` for the segments of `tiles`, and adds up what it returns.
template <class Sum, class Value, DeviceType Device, class Offset, class Term, class Epilogue>
Sum segmented_sum(const Context<Device>& context, const char* label, Segments<Offset> segments, Tiles tiles,
                  const Term& term, const Epilogue& epilogue) {
  const int tile_size = segments_per_tile<Device>(segments.count, segments.terms);
  if (tiles.count == 0) return Sum{};
  if constexpr (is_gpu<Device>) {
    return for_each_team<Sum>(
        context, label, {tiles.count, StreamShape::threads, StreamShape::chunk * sizeof(Value)},
        StreamedSum<Sum, Value, Device, Offset, Term, Epilogue>{{}, segments, tile_size, tiles, term, epilogue});
  } else {
    const std::int64_t grain = 1 + 8192 / (tile_size * (1 + segments.terms / segments.count));
    return for_each_host_block<Sum>(context, label, tiles.count, grain, [&](int begin, int end) {
      const Term local_term = term;
      const Epilogue local_epilogue = epilogue;
      const Offset* offsets = segments.offsets;
      Sum total{};
      for (int index = begin; index < end; ++index) {
        const int first = tiles[index] * tile_size;
        for (int i = first, last = std::min(first + tile_size, segments.count); i < last; ++i) {
          if constexpr (requires { local_term.look_ahead(offsets[i], offsets[i]); })
            local_term.look_ahead(offsets[i], offsets[i + 1]);
          add_result(total, local_epilogue, i, sum_on_host<Value>(offsets[i], offsets[i + 1], local_term));
        }
      }
      return total;
    });
  }
}

/// The same for all segments.
template <class Sum, class Value, DeviceType Device, class Offset, class Term, class Epilogue>
Sum segmented_sum(const Context<Device>& context, const char* label, Segments<Offset> segments, const Term& term,
                  const Epilogue& epilogue) {
  const Tiles all{nullptr, divide_up(segments.count, segments_per_tile<Device>(segments.count, segments.terms))};
  return segmented_sum<Sum, Value>(context, label, segments, all, term, epilogue);
}

}  // namespace spargo::detail
