#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/sparse/crs_matrix.hpp>
#include <utility>
#include <vector>

namespace spargo::detail {

template <class Device, class Index, class Offset>
struct FetchedRows {
  Pattern<Device, Index, Offset> pattern;  ///< the owned rows and then the ghost rows
  StarForest<Device> entries;              ///< from the owners' entries to those of the ghost rows
};

template <class Device, class Index, class Offset>
SPARGO_LAUNCHER FetchedRows<Device, Index, Offset> fetch_pattern(const Pattern<Device, Index, Offset>& own,
                                                                 const Halo<Device>& rows) {
  const Context<Device> context = own.context.pooled();
  const Offset* own_offset = own.offsets.data();
  const Index* own_column = own.indices.data();
  const IndexMap own_map = own.columns.map();

  using Range = Sums<std::int64_t, 2>;
  const Array<Range, Device> ghost_ranges(context, "spargo::fetch::ranges", rows.ghost_count());
  rows.forest().broadcast_computed(
      KOKKOS_LAMBDA(std::int64_t i) {
        return Range{{static_cast<std::int64_t>(own_offset[i]), static_cast<std::int64_t>(own_offset[i + 1])}};
      },
      ghost_ranges.data());
  const std::vector<Range> ranges = to_host(context, ghost_ranges);
  const std::vector<GlobalIndex> ghosts = rows.ghosts();
  std::vector<Root> roots;
  std::vector<Offset> ghost_ends;
  std::int64_t longest = own.longest_row;
  for (std::size_t g = 0; g < ghosts.size(); ++g) {
    const int owner = rows.layout().owner(ghosts[g]);
    for (std::int64_t k = ranges[g][0]; k < ranges[g][1]; ++k) roots.push_back({owner, k});
    ghost_ends.push_back(static_cast<Offset>(own.entries() + std::ssize(roots)));
    longest = std::max(longest, ranges[g][1] - ranges[g][0]);
  }
  const std::int64_t own_entries = own.entries();
  const std::int64_t entries = own_entries + std::ssize(roots);
  require_offsets_hold<Offset>(entries);
  const StarForest<Device> forest(rows.layout().communicator(), roots, context);

  const Array<GlobalIndex, Device> ghost_columns(context, "spargo::fetch::columns", std::ssize(roots));
  forest.broadcast_computed(
      KOKKOS_LAMBDA(std::int64_t k) { return own_map.global(static_cast<int>(own_column[k])); }, ghost_columns.data());
  std::vector<GlobalIndex> needed = to_host(context, ghost_columns);
  for (const GlobalIndex ghost : own.columns.ghosts()) needed.push_back(ghost);
  const Halo<Device> columns(own.columns.layout(), std::move(needed), context);

  const Pattern<Device, Index, Offset> pattern{context,
                                               rows.size(),
                                               columns,
                                               {context, "spargo::offsets", rows.size() + 1},
                                               {context, "spargo::columns", entries},
                                               longest};
  copy(context, own.offsets, pattern.offsets.slice(0, rows.owned() + 1));
  upload(context, ghost_ends.data(), pattern.offsets.slice(rows.owned() + 1, rows.ghost_count()));
  const GlobalIndex* ghost_column = ghost_columns.data();
  const IndexMap map = columns.map();
  Index* column = pattern.indices.data();
  for_each(
      context, "spargo::fetch::renumber", entries, KOKKOS_LAMBDA(std::int64_t k) {
        column[k] = k < own_entries ? map.local(own_map, static_cast<int>(own_column[k]))
                                    : map.local(ghost_column[k - own_entries]);
      });
  return {pattern, forest};
}

/// Appends to a rank's rows of a matrix the ghost rows that a halo names: what the right factor of a product needs.
template <class Device, class Index, class Offset>
class RowFetch {
 public:
  RowFetch() = default;

  /// Collective.
  RowFetch(const Pattern<Device, Index, Offset>& own, const Halo<Device>& rows)
      : is_trivial_(!rows.communicates()),
        fetched_(is_trivial_ ? FetchedRows<Device, Index, Offset>{own, {}} : fetch_pattern(own, rows)) {}

  /// The local matrix with the owned and the ghost rows of B, which has the pattern given before. Collective.
  template <class Scalar>
  CrsMatrix<Scalar, Device, Index, Offset> apply(const CrsMatrix<Scalar, Device, Index, Offset>& B) const {
    if (is_trivial_) return B;
    CrsMatrix<Scalar, Device, Index, Offset> extended(fetched_.pattern);
    fetched_.entries.broadcast_begin(B.values().data());
    copy(extended.context(), B.values(), extended.values().slice(0, B.values().size()));
    fetched_.entries.broadcast_end(extended.values().data() + B.values().size());
    return extended;
  }

 private:
  bool is_trivial_ = true;
  FetchedRows<Device, Index, Offset> fetched_;
};

}  // namespace spargo::detail
