#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/dense/vector.hpp>
#include <string_view>
#include <type_traits>

namespace spargo {
namespace detail {

/// array[k] = first + k.
template <class T, class Device>
SPARGO_LAUNCHER void fill_ascending(const Context<Device>& context, const Array<T, Device>& array,
                                    std::type_identity_t<T> first) {
  T* item = array.data();
  for_each(
      context, "spargo::ascending", array.size(),
      KOKKOS_LAMBDA(std::int64_t k) { item[k] = first + static_cast<T>(k); });
}

/// The `size` numbers from `first` up.
template <class T, class Device>
Array<T, Device> ascending(const Context<Device>& context, std::int64_t size, T first) {
  const Array<T, Device> numbers(context.pooled(), "spargo::ascending", size);
  fill_ascending(context, numbers, first);
  return numbers;
}

/// Throws if one of `items` is outside [0, end).
template <class Device>
SPARGO_LAUNCHER void require_below(const Context<Device>& context, const Array<int, Device>& items, int end,
                                   std::string_view what) {
  using Position = Smallest<std::int64_t>;
  const int* item = items.data();
  const auto stray = reduce<Position>(
      context, "spargo::check::range", items.size(),
      KOKKOS_LAMBDA(std::int64_t k) { return item[k] < 0 || item[k] >= end ? Position{k} : Position{}; });
  if (stray.found()) fail("{} {} is outside [0, {})", what, element(context, items, stray.value), end);
}

/// Adds 1 to `counts[i]` for each i of `items`.
template <class Device>
SPARGO_LAUNCHER void tally(const Context<Device>& context, const Array<int, Device>& items,
                           const Array<int, Device>& counts) {
  const int* item = items.data();
  int* count = counts.data();
  for_each(
      context, "spargo::tally", items.size(), KOKKOS_LAMBDA(std::int64_t k) { Kokkos::atomic_inc(count + item[k]); });
}

/// The first position whose count is outside [least, 1].
template <class Device>
SPARGO_LAUNCHER Smallest<int> first_miscounted(const Context<Device>& context, const Array<int, Device>& counts,
                                               int least) {
  const int* count = counts.data();
  return reduce<Smallest<int>>(
      context, "spargo::check::counts", static_cast<int>(counts.size()),
      KOKKOS_LAMBDA(int i) { return count[i] < least || count[i] > 1 ? Smallest<int>{i} : Smallest<int>{}; });
}

}  // namespace detail

/// Some of the rows of a layout, in any order. Each stays on its rank.
template <DeviceType Device = DefaultDevice>
class IndexSet {
 public:
  /// `rows` is a view or an array of distinct rows of this rank, counted from its first. It is copied. Collective.
  IndexSet(const Layout& whole, const Array<int, Device>& rows, const Context<Device>& context = {})
      : whole_(whole),
        layout_(Layout::from_local_size(whole.communicator(), rows.size())),
        rows_(context, "spargo::IndexSet", rows.size()) {
    copy(context, rows, rows_);
    whole.communicator().collectively([&] {
      detail::require_below(context, rows_, whole.local_size(), "IndexSet: the local row");
      const auto counts = filled(context.pooled(), "spargo::counts", whole.local_size(), 0);
      detail::tally(context, rows_, counts);
      if (const auto twice = detail::first_miscounted(context, counts, 0); twice.found())
        fail("IndexSet: global row {} is listed more than once", whole.first() + twice.value);
    });
  }

  /// The layout that the rows are taken from.
  [[nodiscard]] const Layout& whole() const { return whole_; }
  /// The layout of the set's own vectors.
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const Array<int, Device>& rows() const { return rows_; }

  /// Copies the set's rows of x to `part`.
  template <class Scalar>
  void take(const Vector<Scalar, Device>& x, const Vector<Scalar, Device>& part) const {
    require_layouts(x, part);
    gather(part.context(), x.data(), rows_, part.data());
  }

  /// Copies `part` to the set's rows of x, and leaves the others.
  template <class Scalar>
  void put(const Vector<Scalar, Device>& part, const Vector<Scalar, Device>& x) const {
    require_layouts(x, part);
    scatter(part.context(), part.data(), rows_, x.data());
  }

 private:
  template <class Scalar>
  void require_layouts(const Vector<Scalar, Device>& x, const Vector<Scalar, Device>& part) const {
    require_layout(x.layout(), whole_, "IndexSet: the whole vector");
    require_layout(part.layout(), layout_, "IndexSet: the part");
  }

  Layout whole_;
  Layout layout_;
  Array<int, Device> rows_;
};

}  // namespace spargo
