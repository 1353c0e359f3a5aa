#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/core/algorithms.hpp>
#include <spargo/parallel/layout.hpp>

namespace spargo {

/// Where the nodes of this rank lie in an extruded mesh. Both arrays have one element for each node.
template <DeviceType Device = DefaultDevice>
struct ColumnMap {
  Array<GlobalIndex, Device> column;  ///< any number that the nodes of one column share, and no others
  Array<int, Device> layer;           ///< any numbers that ascend along a column
};

/// The regular orders of a rank's nodes.
enum class NodeOrder : std::uint8_t {
  by_column,  ///< the nodes of a column are consecutive
  by_layer    ///< the nodes of a layer are consecutive, and all layers list the columns in one order
};

/// The map of a mesh in which every rank has whole columns of `height` nodes. Collective.
template <DeviceType Device = DefaultDevice>
SPARGO_LAUNCHER ColumnMap<Device> regular_columns(const Layout& nodes, int height,
                                                  NodeOrder order = NodeOrder::by_column,
                                                  const Context<Device>& context = {}) {
  const int n = nodes.local_size();
  if (height < 1 || nodes.communicator().any(n % height != 0))
    fail("regular_columns: the {} nodes are not whole columns of {} on every rank", nodes.size(), height);
  const ColumnMap<Device> map{{context, "spargo::column", n}, {context, "spargo::layer", n}};
  const GlobalIndex first = nodes.first() / height;
  const int count = n / height;
  GlobalIndex* column = map.column.data();
  int* layer = map.layer.data();
  for_each(
      context, "spargo::columns::regular", n, KOKKOS_LAMBDA(int node) {
        column[node] = first + (order == NodeOrder::by_column ? node / height : node % count);
        layer[node] = order == NodeOrder::by_column ? node % height : node / count;
      });
  context.fence();
  return map;
}

}  // namespace spargo
