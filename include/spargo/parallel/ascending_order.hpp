#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace spargo::detail {

/// A stable merge sort that leaves alone what is in place already.
template <class Iterator, class Less>
void sort_nearly_sorted(Iterator first, Iterator last, const Less& less) {
  if (last - first <= 16) {
    for (Iterator next = first; next != last; ++next) {
      for (Iterator at = next; at != first && less(at[0], at[-1]); --at) std::iter_swap(at, at - 1);
    }
    return;
  }
  const Iterator middle = first + (last - first) / 2;
  sort_nearly_sorted(first, middle, less);
  sort_nearly_sorted(middle, last, less);
  if (!less(middle[0], middle[-1])) return;
  std::inplace_merge(std::upper_bound(first, middle, middle[0], less), middle,
                     std::lower_bound(middle, last, middle[-1], less), less);
}

/// The positions of `keys` in ascending order of the keys, and of the positions among equal ones. What ranks send each
/// other is out of order only within rows, and for that this is several times as fast as std::stable_sort.
inline std::vector<std::int64_t> ascending_order(const std::vector<std::int64_t>& keys) {
  std::vector<std::int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  sort_nearly_sorted(order.begin(), order.end(), [&](std::int64_t a, std::int64_t b) { return keys[a] < keys[b]; });
  return order;
}

}  // namespace spargo::detail
