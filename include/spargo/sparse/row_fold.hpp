#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/parallel/ascending_order.hpp>
#include <spargo/sparse/pattern.hpp>
#include <utility>
#include <vector>

namespace spargo::detail {

struct Coordinate {
  GlobalIndex row;
  GlobalIndex column;
};

/// The ghost columns that the first `entries` entries use.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER std::vector<GlobalIndex> used_ghosts(const Pattern<Device, Index, Offset>& pattern,
                                                     std::int64_t entries) {
  const int owned = pattern.columns.owned();
  const auto flags = filled<int>(pattern.context.pooled(), "spargo::is_used", pattern.columns.ghost_count(), 0);
  const Index* column = pattern.indices.data();
  int* is_used = flags.data();
  for_each(
      pattern.context, "spargo::used_ghosts", flags.empty() ? 0 : entries, KOKKOS_LAMBDA(std::int64_t k) {
        if (static_cast<int>(column[k]) >= owned) Kokkos::atomic_store(is_used + column[k] - owned, 1);
      });
  std::vector<GlobalIndex> ghosts = pattern.columns.ghosts();
  const std::vector<int> used = to_host(pattern.context, flags);
  std::erase_if(ghosts, [&, first = ghosts.data()](const GlobalIndex& ghost) { return used[&ghost - first] == 0; });
  return ghosts;
}

/// Returns the distinct keys in ascending order, and replaces each key by its place among them.
inline std::vector<std::int64_t> number_distinct(std::vector<std::int64_t>& keys) {
  std::vector<std::int64_t> distinct;
  distinct.reserve(keys.size());
  for (const std::int64_t k : ascending_order(keys)) {
    if (distinct.empty() || distinct.back() != keys[k]) distinct.push_back(keys[k]);
    keys[k] = std::ssize(distinct) - 1;
  }
  return distinct;
}

/// Walks the union of a sorted row and the sorted entries that other ranks add to it.
template <class Index, class Offset>
struct RowMerge {
  const Offset* offsets;
  const Index* columns;
  IndexMap from;
  IndexMap to;
  const std::int64_t* extras;  ///< row << 32 | column, ascending
  const int* extra_offsets;

  /// Whether row i gets no extras and has no ghosts, as most rows.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION bool is_unchanged(int i) const {
    return extra_offsets[i] == extra_offsets[i + 1] &&
           (offsets[i] == offsets[i + 1] || static_cast<int>(columns[offsets[i + 1] - 1]) < from.owned);
  }

  /// Calls `visit(column, own position or -1, extra position or -1)` for each entry.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(int i, const Visit& visit) const {
    int extra = extra_offsets[i];
    const int last = extra_offsets[i + 1];
    for (Offset k = offsets[i]; k < offsets[i + 1]; ++k) {
      const int j = to.local(from, static_cast<int>(columns[k]));
      for (; extra < last && static_cast<int>(extras[extra]) < j; ++extra)
        visit(static_cast<int>(extras[extra]), -1, extra);
      visit(j, static_cast<std::int64_t>(k), extra < last && static_cast<int>(extras[extra]) == j ? extra++ : -1);
    }
    for (; extra < last; ++extra) visit(static_cast<int>(extras[extra]), -1, extra);
  }
};

template <class Device, class Index, class Offset>
struct MergedRows {
  Pattern<Device, Index, Offset> pattern;
  Array<std::make_signed_t<Offset>, Device> sources;  ///< each entry's position in the local matrix, or -1
  Array<std::int64_t, Device> extra_positions;
};

template <class Device, class Index, class Offset>
SPARGO_LAUNCHER MergedRows<Device, Index, Offset> merge_rows(const Pattern<Device, Index, Offset>& local,
                                                             const Layout& rows, const Halo<Device>& columns,
                                                             const std::vector<std::int64_t>& extra_keys) {
  using Source = std::make_signed_t<Offset>;
  const Context<Device>& context = local.context;
  const int n = rows.local_size();
  const auto extras = to_device(context.pooled(), "spargo::fold::extras", extra_keys);
  const auto extra_offsets = filled<int>(context.pooled(), "spargo::fold::extra_offsets", n + 1, 0);
  const std::int64_t* key = extras.data();
  int* extra_count = extra_offsets.data();
  for_each(
      context, "spargo::fold::count_extras", extras.size(),
      KOKKOS_LAMBDA(std::int64_t k) { Kokkos::atomic_inc(extra_count + (key[k] >> 32)); });
  lengths_to_offsets(context, extra_offsets);

  const RowMerge<Index, Offset> merge{
      local.offsets.data(), local.indices.data(), local.columns.map(), columns.map(), key, extra_count};
  const Array<Offset, Device> offsets(context, "spargo::offsets", n + 1);
  Offset* offset = offsets.data();
  for_each(
      context, "spargo::fold::count", n,
      KOKKOS_LAMBDA(int i) {
        offset[i] = extra_count[i] == extra_count[i + 1] ? merge.offsets[i + 1] - merge.offsets[i] : 0;
        if (extra_count[i] < extra_count[i + 1]) merge(i, [&](int, std::int64_t, int) { ++offset[i]; });
      },
      4);
  const Lengths lengths = lengths_to_offsets(context, offsets);

  const MergedRows<Device, Index, Offset> merged{
      {context, rows, columns, offsets, {context, "spargo::columns", lengths.total}, lengths.longest},
      {context.pooled(), "spargo::fold::sources", lengths.total},
      {context.pooled(), "spargo::fold::positions", extras.size()}};
  Index* column = merged.pattern.indices.data();
  Source* source = merged.sources.data();
  std::int64_t* extra_position = merged.extra_positions.data();
  for_each(
      context, "spargo::fold::merge", n,
      KOKKOS_LAMBDA(int i) {
        Offset position = offset[i];
        if (merge.is_unchanged(i)) {
          const Offset first = merge.offsets[i];
          SPARGO_INDEPENDENT
          for (Offset k = 0, length = offset[i + 1] - position; k < length; ++k) {
            column[position + k] = merge.columns[first + k];
            source[position + k] = static_cast<Source>(first + k);
          }
          return;
        }
        merge(i, [&](int j, std::int64_t own, int extra) {
          if (extra >= 0) extra_position[extra] = static_cast<std::int64_t>(position);
          column[position] = j;
          source[position++] = static_cast<Source>(own);
        });
      },
      local.typical_row());
  return merged;
}

template <class Scalar, class Source, class Device>
SPARGO_LAUNCHER void take_own_values(const Context<Device>& context, const Array<Source, Device>& sources,
                                     const Scalar* from, Scalar* to, bool add) {
  const Source* source = sources.data();
  for_each(
      context, "spargo::fold::values", sources.size(), KOKKOS_LAMBDA(std::int64_t k) {
        const Scalar own = source[k] >= 0 ? from[source[k]] : Scalar(0);
        to[k] = add ? to[k] + own : own;
      });
}

/// Adds the ghost rows of a local matrix to the rows of their owners. Assembly, transposes and Galerkin products all
/// end this way. The symbolic phase runs once; each set of values then takes one exchange.
template <class Device, class Index, class Offset>
class RowFold {
 public:
  using pattern_type = Pattern<Device, Index, Offset>;

  RowFold() = default;

  /// `local` has sorted rows, numbered by `rows`. Collective.
  RowFold(const pattern_type& local, const Halo<Device>& rows) : pattern_(local), is_trivial_(!rows.communicates()) {
    pattern_.rows = rows.layout();
    if (is_trivial_) return;
    const Context<Device>& context = local.context;
    const std::vector<Offset> ghost_offsets =
        to_host(context, local.offsets.slice(rows.owned(), rows.ghost_count() + 1));
    typename StarForest<Device>::Side leaves;
    const auto arrivals = rows.layout().communicator().deliver(ghost_entries(local, rows, ghost_offsets, leaves));

    std::vector<GlobalIndex> needed = used_ghosts(local, ghost_offsets.front());
    for (const auto& message : arrivals) {
      for (const Coordinate& entry : message.items) {
        if (!local.columns.layout().owns(entry.column)) needed.push_back(entry.column);
      }
    }
    const Halo<Device> columns(local.columns.layout(), std::move(needed), context);

    typename StarForest<Device>::Side roots;
    const IndexMap map = columns.host_map();
    const GlobalIndex first_row = rows.layout().first();
    for (const auto& [rank, entries] : arrivals) roots.neighbours.add(rank, std::ssize(entries));
    roots.indices.reserve(roots.neighbours.items());
    for (const auto& message : arrivals) {
      for (const auto& [row, column] : message.items)
        roots.indices.push_back((row - first_row) << 32 | map.local(column));
    }
    const std::vector<std::int64_t> extras = number_distinct(roots.indices);

    const auto merged = merge_rows(local, rows.layout(), columns, extras);
    const std::vector<std::int64_t> positions = to_host(context, merged.extra_positions);
    for (std::int64_t& extra : roots.indices) extra = positions[extra];
    pattern_ = merged.pattern;
    sources_ = merged.sources;
    forest_ = StarForest<Device>(rows.layout().communicator(), roots, leaves, context);
  }

  [[nodiscard]] const pattern_type& pattern() const { return pattern_; }

  /// Whether there are no ghost rows on any rank, so that the local matrix is the result.
  [[nodiscard]] bool is_trivial() const { return is_trivial_; }

  /// Sets `values`, or adds to them, from those of the local matrix. Collective.
  template <class Scalar>
  void apply(const Array<Scalar, Device>& local, const Array<Scalar, Device>& values, bool add = false) const {
    if (is_trivial_) return copy(pattern_.context, local, values);
    forest_.reduce_begin(local.data());
    take_own_values(pattern_.context, sources_, local.data(), values.data(), add);
    forest_.reduce_end(values.data());
  }

  /// The values of the result, which are `local` itself if the fold is trivial.
  template <class Scalar>
  Array<Scalar, Device> apply(const Array<Scalar, Device>& local) const {
    if (is_trivial_) return local;
    const Array<Scalar, Device> values(pattern_.context, "spargo::values", pattern_.entries());
    apply(local, values);
    return values;
  }

  /// Where to compute the local matrix so that `apply(local, values)` copies nothing that it need not.
  template <class Scalar>
  Array<Scalar, Device> local_values(const Array<Scalar, Device>& values, std::int64_t entries) const {
    return is_trivial_ ? values : Array<Scalar, Device>(pattern_.context.pooled(), "spargo::fold::local", entries);
  }

 private:
  static std::vector<Message<Coordinate>> ghost_entries(const pattern_type& local, const Halo<Device>& rows,
                                                        const std::vector<Offset>& offsets,
                                                        typename StarForest<Device>::Side& leaves) {
    const auto first = static_cast<std::int64_t>(offsets.front());
    const std::vector<Index> columns = to_host(local.context, local.indices.slice(first, local.entries() - first));
    const std::vector<GlobalIndex> ghosts = rows.ghosts();
    const IndexMap map = local.columns.host_map();
    std::vector<Message<Coordinate>> messages;
    leaves.indices.reserve(columns.size());
    for (std::size_t g = 0; g < ghosts.size(); ++g) {
      const int owner = rows.layout().owner(ghosts[g]);
      for (Offset k = offsets[g]; k < offsets[g + 1]; ++k) {
        if (messages.empty() || messages.back().rank != owner) messages.push_back({owner, {}});
        messages.back().items.push_back({ghosts[g], map.global(static_cast<int>(columns[k - first]))});
        leaves.indices.push_back(static_cast<std::int64_t>(k));
      }
    }
    for (const auto& [rank, entries] : messages) leaves.neighbours.add(rank, std::ssize(entries));
    return messages;
  }

  pattern_type pattern_;
  bool is_trivial_ = true;
  Array<std::make_signed_t<Offset>, Device> sources_;
  StarForest<Device> forest_;
};

}  // namespace spargo::detail
