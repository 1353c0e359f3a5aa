#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/core/launch.hpp>
#include <spargo/core/team.hpp>

// Sorting of many lists with distinct keys, out of place. Kokkos Kernels' sort_crs_matrix allocates and fences.

namespace spargo::detail {

/// Up to this length, counting the smaller keys is faster than sorting: it has no branches and no barriers.
inline constexpr int longest_counted_segment = 256;

/// One list to sort. `payload` may be null.
template <class Key, class Payload>
struct Segment {
  Key* keys;
  Payload* payload;
  std::int64_t length;
};

/// The bitonic network in the form whose comparisons all ascend, which suits any length.
template <class Team, class Key, class Payload>
KOKKOS_FUNCTION void bitonic_sort(const Team& team, const Segment<Key, Payload>& list) {
  for (std::int64_t run = 1; run < list.length; run *= 2) {
    for (std::int64_t step = run; step > 0; step /= 2) {
      for (std::int64_t i = team.rank(); i < list.length; i += team.size()) {
        const std::int64_t j = i ^ (step == run ? 2 * run - 1 : step);
        if (j < i || j >= list.length || list.keys[i] < list.keys[j]) continue;
        Kokkos::kokkos_swap(list.keys[i], list.keys[j]);
        if (list.payload != nullptr) Kokkos::kokkos_swap(list.payload[i], list.payload[j]);
      }
      team.barrier();
    }
  }
}

/// For each list `segment(s)`, calls `place(s, list, from, to)`, where `to` is the rank of `list.keys[from]`.
/// The lists may be reordered.
template <DeviceType Device, class SegmentOf, class Place>
SPARGO_LAUNCHER void sort_segments(const Context<Device>& context, int segments, std::int64_t longest,
                                   const SegmentOf& segment, const Place& place) {
  if (longest > longest_counted_segment) {
    const int teams = std::min(segments, 4096);
    for_each_team(
        context, "spargo::sort_long_segments", {.teams = teams, .threads = 256},
        KOKKOS_LAMBDA(const Team<Device>& team, int first) {
          for (std::int64_t s = first; s < segments; s += teams) {
            const auto list = segment(static_cast<int>(s));
            if (list.length > longest_counted_segment) bitonic_sort(team, list);
          }
        });
  }
  for_each_list(
      context, "spargo::sort_segments", segments, KOKKOS_LAMBDA(int s, int lane) {
        const auto list = segment(s);
        const int counted = list.length > longest_counted_segment ? 0 : static_cast<int>(list.length);
        for (std::int64_t from = lane; from < list.length; from += list_lanes<Device>) {
          const auto key = list.keys[from];
          int smaller = 0;
          for (int other = 0; other < counted; ++other) smaller += list.keys[other] < key ? 1 : 0;
          place(s, list, from, counted > 0 ? smaller : from);
        }
      });
}

}  // namespace spargo::detail
