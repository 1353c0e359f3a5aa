#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/core/algorithms.hpp>
#include <spargo/parallel/halo.hpp>

namespace spargo {

/// Where a rank's rows have entries, in compressed row form. Matrices with other values can share it.
template <DeviceType Device = DefaultDevice, IndexType Index = int, IndexType Offset = Index>
struct Pattern {
  Context<Device> context;
  Layout rows;
  Halo<Device> columns;           ///< the numbering of `indices`
  Array<Offset, Device> offsets;  ///< row i has the entries from `offsets[i]` up to `offsets[i + 1]`
  Array<Index, Device> indices;
  std::int64_t longest_row = 0;

  [[nodiscard]] int local_rows() const { return rows.local_size(); }
  [[nodiscard]] std::int64_t entries() const { return indices.size(); }
  /// The mean length of a row, rounded up; at least 1.
  [[nodiscard]] int typical_row() const {
    return static_cast<int>(std::clamp<std::int64_t>(divide_up(entries(), std::max(1, local_rows())), 1, 1 << 20));
  }
};

/// Returns the length of the longest row, or throws unless `offsets` and `indices` describe rows whose columns lie in
/// [0, columns).
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER std::int64_t check_rows(const Context<Device>& context, const Layout& rows, GlobalIndex columns,
                                        const Array<Offset, Device>& offsets, const Array<Index, Device>& indices) {
  const int n = rows.local_size();
  const std::int64_t entries = indices.size();
  if (offsets.size() != n + 1) fail("{} rows need {} offsets, not {}", n, n + 1, offsets.size());
  const auto first = static_cast<std::int64_t>(element(context, offsets, 0));
  const auto last = static_cast<std::int64_t>(element(context, offsets, n));
  if (first != 0 || last != entries) {
    fail("the offsets run from {} to {}, but must run from 0 to the number of entries, {}", first, last, entries);
  }

  using Position = Smallest<std::int64_t>;
  const Offset* offset = offsets.data();
  const auto descent = reduce<Position>(
      context, "spargo::check::offsets", n,
      KOKKOS_LAMBDA(int i) { return offset[i + 1] < offset[i] ? Position{i} : Position{}; });
  if (descent.found())
    fail("row {} ends before it begins: the offsets must not decrease", rows.first() + descent.value);
  const Lengths lengths = reduce<Lengths>(
      context, "spargo::longest_row", n, KOKKOS_LAMBDA(int i) {
        return Lengths{0, static_cast<std::int64_t>(offset[i + 1] - offset[i])};
      });
  if (lengths.longest > Layout::most_local_rows)
    fail("a row can hold at most {} entries, not {}", Layout::most_local_rows, lengths.longest);

  const Index* index = indices.data();
  const auto stray = reduce<Position>(
      context, "spargo::check::columns", entries, KOKKOS_LAMBDA(std::int64_t k) {
        const auto column = static_cast<GlobalIndex>(index[k]);
        return column < 0 || column >= columns ? Position{k} : Position{};
      });
  if (stray.found()) {
    const std::vector<Offset> starts = to_host(context, offsets);
    const auto row =
        std::upper_bound(starts.begin(), starts.end(), static_cast<Offset>(stray.value)) - starts.begin() - 1;
    fail("entry {} (row {}) has column {}, which is outside [0, {})", stray.value, rows.first() + row,
         element(context, indices, stray.value), columns);
  }
  return lengths.longest;
}

/// The pattern of rows with global column indices. On one process it wraps them; on several it renumbers a copy.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Pattern<Device, Index, Offset> pattern_from_global_columns(const Context<Device>& context,
                                                                           const Layout& rows, const Layout& columns,
                                                                           const Array<Offset, Device>& offsets,
                                                                           const Array<Index, Device>& indices) {
  const std::int64_t longest =
      rows.communicator().collectively([&] { return check_rows(context, rows, columns.size(), offsets, indices); });
  if (columns.communicator().is_serial()) return {context, rows, Halo<Device>(columns), offsets, indices, longest};

  const Index* global = indices.data();
  const Halo<Device> halo = detail::halo_for(
      context, columns, indices.size(), KOKKOS_LAMBDA(std::int64_t k) { return static_cast<GlobalIndex>(global[k]); });
  const Array<Index, Device> local_indices(context, "spargo::columns", indices.size());
  const IndexMap map = halo.map();
  Index* local = local_indices.data();
  for_each(
      context, "spargo::renumber", indices.size(), KOKKOS_LAMBDA(std::int64_t k) { local[k] = map.local(global[k]); });
  return {context, rows, halo, offsets, local_indices, longest};
}

/// The row of each entry.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Array<int, Device> entry_rows(const Pattern<Device, Index, Offset>& pattern) {
  const Array<int, Device> rows(pattern.context.pooled(), "spargo::entry_rows", pattern.entries());
  const Offset* offset = pattern.offsets.data();
  int* row = rows.data();
  for_each_list(
      pattern.context, "spargo::entry_rows", pattern.local_rows(), KOKKOS_LAMBDA(int i, int lane) {
        for (Offset k = offset[i] + lane, end = offset[i + 1]; k < end; k += list_lanes<Device>) row[k] = i;
      });
  return rows;
}

}  // namespace spargo
