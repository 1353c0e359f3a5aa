#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <spargo/sparse/crs_matrix.hpp>
#include <vector>

namespace spargo::detail {

/// Lists of integers on the host, such as the columns in each row of a matrix.
struct HostLists {
  std::vector<int> offsets = {0};
  std::vector<int> items{};

  [[nodiscard]] int size() const { return static_cast<int>(offsets.size()) - 1; }
  std::span<const int> operator[](int list) const {
    return {items.data() + offsets[list], items.data() + offsets[list + 1]};
  }
  /// Ends the list that the latest items belong to.
  void close_list() {
    require_offsets_hold<int>(std::ssize(items));
    offsets.push_back(static_cast<int>(items.size()));
  }
};

/// The lists that `visit(add)` makes by calling `add(list, item)`, in that order. It is called twice.
template <class Visit>
HostLists collect_lists(int lists, const Visit& visit) {
  HostLists result{std::vector<int>(lists + 2)};
  std::int64_t total = 0;
  visit([&](int list, int /*item*/) { ++result.offsets[list + 2], ++total; });
  require_offsets_hold<int>(total);
  std::partial_sum(result.offsets.begin(), result.offsets.end(), result.offsets.begin());
  result.items.resize(total);
  visit([&](int list, int item) { result.items[result.offsets[list + 1]++] = item; });
  result.offsets.pop_back();
  return result;
}

/// List k holds the i with `keys[i] == k`, ascending. Negative keys are passed over.
inline HostLists lists_by_key(int lists, const std::vector<int>& keys) {
  return collect_lists(lists, [&](auto add) {
    for (int i = 0; i < std::ssize(keys); ++i) {
      if (keys[i] >= 0) add(keys[i], i);
    }
  });
}

inline std::vector<int> identity_order(int n) {
  std::vector<int> order(n);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

inline std::vector<int> inverse_order(const std::vector<int>& order) {
  std::vector<int> places(order.size());
  for (int k = 0; k < std::ssize(order); ++k) places[order[k]] = k;
  return places;
}

/// `items[order[0]]`, `items[order[1]]` and so on.
template <class T>
std::vector<T> in_order(const std::vector<T>& items, const std::vector<int>& order) {
  std::vector<T> result(order.size());
  for (std::size_t k = 0; k < order.size(); ++k) result[k] = items[order[k]];
  return result;
}

/// This rank's rows of a matrix, entry for entry.
template <class Value>
struct HostCrs {
  HostLists pattern;
  std::vector<Value> values;
};

template <class To, class From, class Device>
std::vector<To> to_host_as(const Context<Device>& context, const Array<From, Device>& array) {
  std::vector<From> host = to_host(context, array);
  if constexpr (std::same_as<To, From>) {
    return host;
  } else {
    return {host.begin(), host.end()};
  }
}

template <CrsMatrixType Matrix>
HostCrs<DoubleOf<typename Matrix::scalar_type>> host_crs(const Matrix& A) {
  if (!std::in_range<int>(A.values().size()))
    fail("a matrix that is analysed on the host must have under 2^31 entries, not {}", A.values().size());
  HostLists pattern;
  if (A.local_rows() > 0)
    pattern = {to_host_as<int>(A.context(), A.offsets()), to_host_as<int>(A.context(), A.indices())};
  return {std::move(pattern), to_host_as<DoubleOf<typename Matrix::scalar_type>>(A.context(), A.values())};
}

}  // namespace spargo::detail
