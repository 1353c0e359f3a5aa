#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/core/hash.hpp>
#include <spargo/sparse/column_map.hpp>

namespace spargo::detail {

/// A node's column on this rank, and its place in that, both counted from 0.
struct alignas(8) Place {
  int column;
  int layer;
};

/// `MeshColumns`, for kernels.
struct ColumnLists {
  const int* offsets;
  int* nodes;
  Place* places;
  int block_size;

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int height(int column) const {
    return offsets[column + 1] - offsets[column];
  }
  /// The first row of the node in a layer. If the column has no such layer, a number far below any row.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int first_row(int column, int layer) const {
    return layer >= 0 && layer < height(column) ? nodes[offsets[column] + layer] * block_size : -2 * block_size;
  }
};

/// The nodes of this rank, sorted into columns. Every node is in one, if need be alone.
template <DeviceType Device>
struct MeshColumns {
  Context<Device> context;
  int block_size = 1;
  int tallest = 0;
  Array<int, Device> offsets;  ///< column c has the nodes from `offsets[c]` up to `offsets[c + 1]`, in order
  Array<int, Device> nodes;
  Array<Place, Device> places;

  [[nodiscard]] int count() const { return static_cast<int>(offsets.size()) - 1; }
  [[nodiscard]] ColumnLists lists() const { return {offsets.data(), nodes.data(), places.data(), block_size}; }
};

/// Numbers and lists columns that are so far named by one of their nodes, the leader. `places` holds each node's
/// leader and layer, and `heights` the height for a leader and 0 for the others; it is overwritten.
template <class Device>
SPARGO_LAUNCHER MeshColumns<Device> list_columns(const Context<Device>& context, int block_size,
                                                 const Array<Place, Device>& places,
                                                 const Array<int, Device>& heights) {
  const auto n = static_cast<int>(places.size());
  int* of_leader = heights.data();
  const auto leaders = select(
      context, "spargo::columns::leaders", n, KOKKOS_LAMBDA(int node) { return of_leader[node] > 0; });
  MeshColumns<Device> columns{
      context, block_size, 0, {context, "spargo::offsets", leaders.size() + 1}, {context, "spargo::nodes", n}, places};
  const int* leader = leaders.data();
  int* offset = columns.offsets.data();
  for_each(
      context, "spargo::columns::number", columns.count(), KOKKOS_LAMBDA(int column) {
        offset[column] = of_leader[leader[column]];
        of_leader[leader[column]] = column;
      });
  columns.tallest = static_cast<int>(lengths_to_offsets(context, columns.offsets).longest);
  const ColumnLists lists = columns.lists();
  for_each(
      context, "spargo::columns::list", n, KOKKOS_LAMBDA(int node) {
        Place& place = lists.places[node];
        place.column = of_leader[place.column];
        lists.nodes[lists.offsets[place.column] + place.layer] = node;
      });
  return columns;
}

/// The slot of a hash table that holds the first node of `node`'s column, once all nodes have asked.
KOKKOS_INLINE_FUNCTION std::int64_t claim_slot(int* table, std::int64_t slots, const GlobalIndex* column, int node) {
  for (auto slot = static_cast<std::int64_t>(hash64(column[node]) % slots);; slot = (slot + 1) % slots) {
    int holder = Kokkos::atomic_load(table + slot);
    if (holder < 0) holder = Kokkos::atomic_compare_exchange(table + slot, -1, node);
    if (holder >= 0 && column[holder] != column[node]) continue;
    if (holder > node) Kokkos::atomic_min(table + slot, node);
    return slot;
  }
}

/// Puts the nodes of each column in the order of `layer`. Returns the first node that shares its layer with another.
template <class Device>
SPARGO_LAUNCHER Smallest<int> sort_layers(const MeshColumns<Device>& columns, const int* layer) {
  const ColumnLists lists = columns.lists();
  return reduce<Smallest<int>>(
      columns.context, "spargo::columns::sort", columns.count(),
      KOKKOS_LAMBDA(int column) {
        int* nodes = lists.nodes + lists.offsets[column];
        const int height = lists.height(column);
        for (int next = 1; next < height; ++next) {
          for (int k = next; k > 0 && layer[nodes[k - 1]] > layer[nodes[k]]; --k)
            Kokkos::kokkos_swap(nodes[k - 1], nodes[k]);
        }
        Smallest<int> twin;
        for (int k = 0; k < height; ++k) {
          lists.places[nodes[k]].layer = k;
          if (k > 0 && layer[nodes[k - 1]] == layer[nodes[k]]) twin += {Kokkos::min(nodes[k - 1], nodes[k])};
        }
        return twin;
      },
      4 * columns.tallest + 1);
}

/// The columns that a user has given. One that several ranks share becomes a column on each. May throw on one rank.
template <class Device>
SPARGO_LAUNCHER MeshColumns<Device> given_columns(const Context<Device>& context, const Layout& rows, int block_size,
                                                  const ColumnMap<Device>& map) {
  const Layout nodes = rows.scaled(1, block_size);
  const int n = nodes.local_size();
  if (map.column.size() != n || map.layer.size() != n)
    fail("columns: {} nodes need as many columns and layers, not {} and {}", n, map.column.size(), map.layer.size());

  const std::int64_t slots = 2 * std::int64_t{n};
  const auto first_nodes = filled<int>(context, "spargo::columns::table", slots, -1);
  const auto heights = filled<int>(context, "spargo::heights", n, 0);
  const Array<Place, Device> places(context, "spargo::places", n);
  const GlobalIndex* column = map.column.data();
  int* table = first_nodes.data();
  int* height = heights.data();
  Place* place = places.data();
  for_each(
      context, "spargo::columns::hash", n, KOKKOS_LAMBDA(int node) { claim_slot(table, slots, column, node); }, 8);
  for_each(
      context, "spargo::columns::join", n,
      KOKKOS_LAMBDA(int node) {
        const int leader = table[claim_slot(table, slots, column, node)];
        place[node] = {leader, Kokkos::atomic_fetch_inc(height + leader)};
      },
      8);

  const MeshColumns<Device> columns = list_columns(context, block_size, places, heights);
  if (const Smallest<int> twin = sort_layers(columns, map.layer.data()); twin.found()) {
    fail("columns: global node {} shares layer {} of column {} with another node. Give each its own layer",
         nodes.first() + twin.value, element(context, map.layer, twin.value), element(context, map.column, twin.value));
  }
  return columns;
}

}  // namespace spargo::detail
