#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/core/group.hpp>
#include <spargo/sparse/crs_matrix.hpp>

// Directed graphs on the nodes of one rank. A node's neighbours are distinct, ascend, and leave out the node itself.

namespace spargo::detail {

/// Ascending nodes, as a kernel sees them.
struct NodeList {
  const int* nodes;
  int size;
  int start;  ///< the number of its first edge in the graph

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION const int* begin() const { return nodes; }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION const int* end() const { return nodes + size; }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION NodeList first(int count) const { return {nodes, count, start}; }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION NodeList drop(int count) const {
    return {nodes + count, size - count, start + count};
  }
  /// How many lie below `node`. On a short list a CPU predicts a walk, and so need not wait for the answer.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int count_below(int node) const {
    if (size > 8) return lower_bound(nodes, size, node);
    int k = 0;
    while (k < size && nodes[k] < node) ++k;
    return k;
  }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION NodeList below(int node) const { return first(count_below(node)); }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION NodeList above(int node) const { return drop(count_below(node + 1)); }
  /// The number of the edge to `node`, or -1.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int find(int node) const {
    const int k = count_below(node);
    return k < size && nodes[k] == node ? start + k : -1;
  }
};

/// Calls `visit(edge of a, edge of b)` for each node that is in both lists.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void for_each_common(NodeList a, NodeList b, const Visit& visit) {
  // Searching a much longer list keeps a dense row from costing its length for each of its entries.
  const bool searches_a = a.size > 16 * b.size;
  const bool searches_b = b.size > 16 * a.size;
  while (a.size > 0 && b.size > 0) {
    if (a.nodes[0] < b.nodes[0]) {
      a = searches_a ? a.above(b.nodes[0] - 1) : a.drop(1);
    } else if (b.nodes[0] < a.nodes[0]) {
      b = searches_b ? b.above(a.nodes[0] - 1) : b.drop(1);
    } else {
      visit(a.start, b.start);
      a = a.drop(1);
      b = b.drop(1);
    }
  }
}

struct Adjacency {
  const int* offsets;
  const int* neighbours;

  KOKKOS_FORCEINLINE_FUNCTION NodeList operator[](int i) const {
    return {neighbours + offsets[i], offsets[i + 1] - offsets[i], offsets[i]};
  }
};

template <DeviceType Device>
struct Graph {
  Context<Device> context;
  Array<int, Device> offsets;
  Array<int, Device> neighbours;

  [[nodiscard]] int nodes() const { return static_cast<int>(offsets.size()) - 1; }
  [[nodiscard]] std::int64_t edges() const { return neighbours.size(); }
  [[nodiscard]] Adjacency adjacency() const { return {offsets.data(), neighbours.data()}; }
};

/// Gathers nodes that come in any order, and more than once. It is fastest if the new ones ascend.
class NodeSet {
 public:
  KOKKOS_FORCEINLINE_FUNCTION explicit NodeSet(int* room) : nodes_(room) {}

  KOKKOS_FORCEINLINE_FUNCTION void add(int node) {
    if (ascending_ == size_ && node > last_) {
      ++ascending_;
    } else if (node == last_ || NodeList{nodes_, ascending_, 0}.find(node) >= 0) {
      return;
    }
    nodes_[size_++] = last_ = node;
  }

  /// Leaves the distinct nodes in ascending order, by Shell's sort, and returns their number.
  KOKKOS_FUNCTION int finish() {
    if (ascending_ == size_) return size_;
    for (int gap = size_; gap > 1;) {
      gap = (gap / 3) | 1;
      for (int k = gap; k < size_; ++k) {
        for (int at = k; at >= gap && nodes_[at] < nodes_[at - gap]; at -= gap)
          Kokkos::kokkos_swap(nodes_[at], nodes_[at - gap]);
      }
    }
    int distinct = 1;
    for (int k = 1; k < size_; ++k) {
      if (nodes_[k] != nodes_[distinct - 1]) nodes_[distinct++] = nodes_[k];
    }
    return distinct;
  }

 private:
  int* nodes_;
  int size_ = 0;
  int ascending_ = 0;
  int last_ = -1;
};

/// The graph in which node i has the neighbours `list(i)`.
template <class Device, class List>
SPARGO_LAUNCHER Graph<Device> copy_lists(const Context<Device>& context, int n, const List& list) {
  const Array<int, Device> offsets(context, "spargo::offsets", std::int64_t{n} + 1);
  int* offset = offsets.data();
  for_each(
      context, "spargo::graph::count", n, KOKKOS_LAMBDA(int i) { offset[i] = list(i).size; }, 4);
  const Array<int, Device> neighbours(context, "spargo::neighbours", lengths_to_offsets(context, offsets).total);
  int* neighbour = neighbours.data();
  for_each_list(
      context, "spargo::graph::copy", n, KOKKOS_LAMBDA(int i, int lane) {
        const NodeList from = list(i);
        for (int k = lane; k < from.size; k += list_lanes<Device>) neighbour[offset[i] + k] = from.nodes[k];
      });
  return {context, offsets, neighbours};
}

/// The graph whose neighbours of i `gather(i, set)` adds to a `NodeSet`, in at most `most(i)` calls.
template <class Device, class Most, class Gather>
SPARGO_LAUNCHER Graph<Device> gather_graph(const Context<Device>& context, int n, const Most& most,
                                           const Gather& gather) {
  const Array<std::int64_t, Device> starts(context, "spargo::starts", std::int64_t{n} + 1);
  std::int64_t* start = starts.data();
  for_each(
      context, "spargo::graph::bound", n, KOKKOS_LAMBDA(int i) { start[i] = most(i); });
  const Array<int, Device> rooms(context, "spargo::neighbours", lengths_to_offsets(context, starts).total);
  const Array<int, Device> sizes(context, "spargo::sizes", n);
  int* room = rooms.data();
  int* size = sizes.data();
  for_each(
      context, "spargo::graph::gather", n,
      KOKKOS_LAMBDA(int i) {
        NodeSet set(room + start[i]);
        gather(i, set);
        size[i] = set.finish();
      },
      32);
  return copy_lists(
      context, n, KOKKOS_LAMBDA(int i) {
        return (NodeList{room + start[i], size[i], 0});
      });
}

/// The couplings among a rank's own nodes, each of `block_size` consecutive rows.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Graph<Device> node_graph(const Pattern<Device, Index, Offset>& pattern, int block_size) {
  const int rows = pattern.local_rows();
  const Offset* offset = pattern.offsets.data();
  const Index* column = pattern.indices.data();
  return gather_graph(
      pattern.context.pooled(), rows / block_size,
      KOKKOS_LAMBDA(int i) { return static_cast<std::int64_t>(offset[(i + 1) * block_size] - offset[i * block_size]); },
      KOKKOS_LAMBDA(int i, NodeSet& set) {
        int first_column = -block_size;  // of the block before, whose other entries need no division
        for (Offset k = offset[i * block_size], end = offset[(i + 1) * block_size]; k < end; ++k) {
          const auto j = static_cast<int>(column[k]);
          if (j >= rows || (j >= first_column && j < first_column + block_size)) continue;
          const int node = block_size == 1 ? j : j / block_size;
          first_column = node * block_size;
          if (node != i) set.add(node);
        }
      });
}

/// The edges to earlier nodes.
template <class Device>
SPARGO_LAUNCHER Graph<Device> lower_part(const Graph<Device>& graph) {
  const Adjacency lists = graph.adjacency();
  return copy_lists(
      graph.context, graph.nodes(), KOKKOS_LAMBDA(int i) { return lists[i].below(i); });
}

/// The edges to later nodes.
template <class Device>
SPARGO_LAUNCHER Graph<Device> upper_part(const Graph<Device>& graph) {
  const Adjacency lists = graph.adjacency();
  return copy_lists(
      graph.context, graph.nodes(), KOKKOS_LAMBDA(int i) { return lists[i].above(i); });
}

/// The graph with each edge in both directions.
template <class Device>
SPARGO_LAUNCHER Graph<Device> symmetrized(const Graph<Device>& graph) {
  const int n = graph.nodes();
  const Adjacency lists = graph.adjacency();
  const Array<int, Device> one_way_heads(graph.context, "spargo::heads", graph.edges());
  int* head = one_way_heads.data();
  const int one_way_edges = reduce<int>(
      graph.context, "spargo::graph::one_way", n,
      KOKKOS_LAMBDA(int i) {
        int count = 0;
        int edge = lists[i].start;
        for (const int j : lists[i]) {
          const bool is_one_way = lists[j].find(i) < 0;
          head[edge++] = is_one_way ? j : -1;
          count += is_one_way ? 1 : 0;
        }
        return count;
      },
      32);
  if (one_way_edges == 0) return graph;

  const Groups<int, Device> arrivals = group_by_key<int>(graph.context, one_way_heads, n);
  const Adjacency incoming{arrivals.offsets.data(), arrivals.items.data()};
  return gather_graph(
      graph.context, n, KOKKOS_LAMBDA(int i) { return lists[i].size + incoming[i].size; },
      KOKKOS_LAMBDA(int i, NodeSet& set) {
        for (const int j : lists[i]) set.add(j);
        for (const int edge : incoming[i]) set.add(lower_bound(lists.offsets, n + 1, edge + 1) - 1);
      });
}

}  // namespace spargo::detail
