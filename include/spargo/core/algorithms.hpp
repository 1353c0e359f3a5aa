#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <spargo/core/array.hpp>
#include <spargo/core/team.hpp>
#include <type_traits>

namespace spargo {
namespace detail {

template <class Predicate, class Body>
struct CallIf {
  Predicate is_wanted;
  Body body;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(int i) const {
    if (is_wanted(i)) body(i);
  }
};

/// A GPU team lists what is wanted of its items, so that whole warps work even if that is little.
template <class Device, class Predicate, class Body>
struct ListAndCall {
  static constexpr int threads = 256;
  static constexpr int batch = 8;
  static constexpr int items = threads * batch;
  Predicate is_wanted;
  Body body;
  int n;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team<Device>& team, int index) const {
    auto* list = reinterpret_cast<int*>(team.scratch);
    int* size = list + items;
    if (team.rank() == 0) *size = 0;
    const int first = index * items + team.rank();
    bool wanted[batch];
    SPARGO_UNROLL
    for (int b = 0; b < batch; ++b) wanted[b] = b * threads < n - first && is_wanted(first + b * threads);
    team.barrier();
    SPARGO_UNROLL
    for (int b = 0; b < batch; ++b) {
      if (wanted[b]) list[Team<Device>::fetch_add(size, 1)] = first + b * threads;
    }
    team.barrier();
    for (int k = team.rank(); k < *size; k += threads) body(list[k]);
  }
};

}  // namespace detail

/// Sets every element to `value`.
template <class T, DeviceType Device>
SPARGO_LAUNCHER void fill(const Context<Device>& context, const Array<T, Device>& array,
                          std::type_identity_t<T> value) {
  T* data = array.data();
  for_each(
      context, Traffic("spargo::fill", array.size(), sizeof(T)), array.size(),
      KOKKOS_LAMBDA(std::int64_t i) { data[i] = value; });
}

/// A new array with every element equal to `value`.
template <class T, DeviceType Device>
Array<T, Device> filled(const Context<Device>& context, const char* label, std::int64_t size, T value) {
  Array<T, Device> array(context, label, size);
  fill(context, array, value);
  return array;
}

/// to[i] = from[indices[i]].
template <class T, class Index, DeviceType Device>
SPARGO_LAUNCHER void gather(const Context<Device>& context, const T* from, const Array<Index, Device>& indices, T* to) {
  const Index* index = indices.data();
  for_each(
      context, "spargo::gather", indices.size(), KOKKOS_LAMBDA(std::int64_t i) { to[i] = from[index[i]]; }, 2);
}

/// to[indices[i]] = from[i], for distinct indices.
template <class T, class Index, DeviceType Device>
SPARGO_LAUNCHER void scatter(const Context<Device>& context, const T* from, const Array<Index, Device>& indices,
                             T* to) {
  const Index* index = indices.data();
  for_each(
      context, "spargo::scatter", indices.size(), KOKKOS_LAMBDA(std::int64_t i) { to[index[i]] = from[i]; }, 2);
}

/// Calls `body(i)` for those i in [0, n) at which `is_wanted(i)` holds. The calls must be independent.
template <DeviceType Device, class Predicate, class Body>
void for_each_where(const Context<Device>& context, const char* label, int n, const Predicate& is_wanted,
                    const Body& body) {
  if constexpr (is_gpu<Device>) {
    using Listing = detail::ListAndCall<Device, Predicate, Body>;
    if (n < 512 * Listing::items) return for_each(context, label, n, detail::CallIf<Predicate, Body>{is_wanted, body});
    for_each_team(context, label, {divide_up(n, Listing::items), Listing::threads, sizeof(int) * (Listing::items + 1)},
                  Listing{is_wanted, body, n});
  } else {
    // A CPU tests a batch in vector registers and then walks the bits, as it cannot predict a branch on each test.
    constexpr int batch = 64;
    for_each(
        context, label, divide_up(n, batch),
        [=](int index) {
          const int first = index * batch;
          std::uint64_t wanted = 0;
          for (std::int64_t k = 0, size = std::min(batch, n - first); k < size; ++k)
            wanted |= std::uint64_t{is_wanted(first + static_cast<int>(k))} << k;
          for (; wanted != 0; wanted &= wanted - 1) body(first + std::countr_zero(wanted));
        },
        4 * batch);
  }
}

/// The first position in the ascending `list` whose element is not less than `value`.
template <class T, class Size>
KOKKOS_FUNCTION Size lower_bound(const T* list, Size size, std::type_identity_t<T> value) {
  if (size == 0) return 0;
  Size low = 0;
  for (; size > 1; size -= size / 2)
    low += static_cast<Size>(list[low + size / 2 - 1] < value) * (size / 2);  // no branch
  return low + static_cast<Size>(list[low] < value);
}

/// The total length of some lists, and that of the longest.
struct Lengths {
  std::int64_t total = 0;
  std::int64_t longest = 0;

  KOKKOS_FORCEINLINE_FUNCTION void operator+=(const Lengths& other) {
    total += other.total;
    longest = other.longest > longest ? other.longest : longest;
  }
};

/// Refuses a count of entries that `Offset` cannot hold.
template <class Offset>
void require_offsets_hold(std::int64_t entries) {
  if (std::cmp_greater(entries, std::numeric_limits<Offset>::max())) {
    fail("overflow: {} entries are too many for {}-bit offsets; use 64-bit offsets or more ranks", entries,
         8 * sizeof(Offset));
  }
}

namespace detail {

/// Each step takes several lists, because the steps of a scan are what is expensive.
template <class Offset>
struct OffsetScan {
  using value_type = Lengths;
  static constexpr int stride = 8;
  Offset* offsets;
  std::int64_t lists;

  KOKKOS_FUNCTION void init(Lengths& sum) const { sum = {}; }
  KOKKOS_FUNCTION void join(Lengths& sum, const Lengths& other) const { sum += other; }
  KOKKOS_FUNCTION void operator()(std::int64_t step, Lengths& sum, bool is_final) const {
    const std::int64_t first = step * stride;
    Offset lengths[stride];
    SPARGO_UNROLL
    for (int k = 0; k < stride; ++k) lengths[k] = first + k < lists ? offsets[first + k] : 0;
    SPARGO_UNROLL
    for (int k = 0; k < stride; ++k) {
      if (is_final && first + k <= lists) offsets[first + k] = static_cast<Offset>(sum.total);
      sum += {static_cast<std::int64_t>(lengths[k]), static_cast<std::int64_t>(lengths[k])};
    }
  }
};

}  // namespace detail

/// Turns the lengths of n lists into their n + 1 offsets, in place. The last element need not be initialised.
template <class Offset, DeviceType Device>
Lengths lengths_to_offsets(const Context<Device>& context, const Array<Offset, Device>& offsets) {
  Lengths lengths;
  Kokkos::parallel_scan("spargo::offsets",
                        Kokkos::RangePolicy<typename Device::execution_space>(
                            context.space(), 0, divide_up(offsets.size(), detail::OffsetScan<Offset>::stride)),
                        detail::OffsetScan<Offset>{offsets.data(), offsets.size() - 1}, lengths);
  require_offsets_hold<Offset>(lengths.total);
  return lengths;
}

/// The indices in [0, n) at which `is_wanted(i)` holds, in ascending order.
template <DeviceType Device, class Index, class Predicate>
SPARGO_LAUNCHER Array<Index, Device> select(const Context<Device>& context, const char* label, Index n,
                                            const Predicate& is_wanted) {
  const Array<Index, Device> positions(context.pooled(), label, std::int64_t{n} + 1);
  Index* position = positions.data();
  for_each(
      context, label, n, KOKKOS_LAMBDA(Index i) { position[i] = is_wanted(i) ? 1 : 0; });
  const Array<Index, Device> chosen(context, label, lengths_to_offsets(context, positions).total);
  Index* out = chosen.data();
  for_each(
      context, label, n, KOKKOS_LAMBDA(Index i) {
        if (position[i + 1] > position[i]) out[position[i]] = i;
      });
  return chosen;
}

}  // namespace spargo
