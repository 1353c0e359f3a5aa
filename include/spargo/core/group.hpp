#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/core/algorithms.hpp>
#include <spargo/core/segment_sort.hpp>

namespace spargo::detail {

/// Group g holds `items[offsets[g]]` up to `items[offsets[g + 1]]`, in ascending order.
template <class Offset, class Device>
struct Groups {
  Array<Offset, Device> offsets;
  Array<Offset, Device> items;
  std::int64_t longest = 0;
};

/// On a GPU: claim places with atomics, then sort each group so that the result does not depend on who came first.
template <class Offset, class Key, class Device>
SPARGO_LAUNCHER Groups<Offset, Device> group_with_atomics(const Context<Device>& context,
                                                          const Array<Key, Device>& keys, int groups) {
  const auto offsets = filled<Offset>(context, "spargo::offsets", std::int64_t{groups} + 1, 0);
  const Array<Offset, Device> places(context.pooled(), "spargo::places", keys.size());
  const Key* key = keys.data();
  Offset* offset = offsets.data();
  Offset* place = places.data();
  for_each(
      context, "spargo::group::count", keys.size(), KOKKOS_LAMBDA(std::int64_t k) {
        if (static_cast<int>(key[k]) >= 0) place[k] = Kokkos::atomic_fetch_add(offset + key[k], Offset{1});
      });
  const Lengths lengths = lengths_to_offsets(context, offsets);

  const Array<Offset, Device> unsorted_items(context.pooled(), "spargo::items", lengths.total);
  const Array<Offset, Device> items(context, "spargo::items", lengths.total);
  Offset* unsorted = unsorted_items.data();
  Offset* item = items.data();
  for_each(
      context, "spargo::group::place", keys.size(), KOKKOS_LAMBDA(std::int64_t k) {
        if (static_cast<int>(key[k]) >= 0) unsorted[offset[key[k]] + place[k]] = static_cast<Offset>(k);
      });
  using List = Segment<Offset, char>;
  sort_segments(
      context, groups, lengths.longest,
      KOKKOS_LAMBDA(int g) {
        return List{unsorted + offset[g], nullptr, static_cast<std::int64_t>(offset[g + 1] - offset[g])};
      },
      KOKKOS_LAMBDA(int g, const List& list, std::int64_t from, std::int64_t to) {
        item[offset[g] + to] = list.keys[from];
      });
  return {offsets, items, lengths.longest};
}

/// On a CPU: a counting sort with one histogram for each thread, which needs neither atomics nor sorting.
template <class Offset, class Key, class Device>
Groups<Offset, Device> group_with_histograms(const Context<Device>& context, const Array<Key, Device>& keys,
                                             int groups) {
  const std::int64_t n = keys.size();
  const std::int64_t affordable = std::min(2 * n / (groups + 1), n / 4096);
  const int parts = static_cast<int>(std::clamp<std::int64_t>(affordable, 1, context.space().concurrency()));
  const auto histograms = filled<Offset>(context.pooled(), "spargo::histograms", std::int64_t{parts} * groups, 0);
  const Array<Offset, Device> offsets(context, "spargo::offsets", std::int64_t{groups} + 1);
  const Key* key = keys.data();
  Offset* histogram = histograms.data();
  Offset* offset = offsets.data();

  const auto for_each_item = [&](const char* label, auto visit) {
    for_each_team(context, label, {.teams = parts}, [=](const Team<Device>& /*team*/, std::int64_t part) {
      for (std::int64_t k = n * part / parts, end = n * (part + 1) / parts; k < end; ++k) {
        if (static_cast<int>(key[k]) >= 0) visit(k, histogram[part * groups + key[k]]++);
      }
    });
  };
  for_each_item("spargo::group::count", [](std::int64_t /*k*/, Offset /*place*/) {});
  for_each(context, "spargo::group::merge", groups, [=](int g) {
    Offset total = 0;
    for (std::int64_t part = 0; part < parts; ++part) total += std::exchange(histogram[part * groups + g], total);
    offset[g] = total;
  });
  const Lengths lengths = lengths_to_offsets(context, offsets);
  const Array<Offset, Device> items(context, "spargo::items", lengths.total);
  for_each_item("spargo::group::place", [=, item = items.data()](std::int64_t k, Offset place) {
    item[offset[key[k]] + place] = static_cast<Offset>(k);
  });
  return {offsets, items, lengths.longest};
}

/// A stable counting sort: puts item k into group `keys[k]`, or into none if that is negative.
template <class Offset, class Key, DeviceType Device>
Groups<Offset, Device> group_by_key(const Context<Device>& context, const Array<Key, Device>& keys, int groups) {
  require_offsets_hold<Offset>(keys.size());
  if constexpr (is_gpu<Device>) {
    return group_with_atomics<Offset>(context, keys, groups);
  } else {
    return group_with_histograms<Offset>(context, keys, groups);
  }
}

}  // namespace spargo::detail
