#pragma once

#include <algorithm>
#include <spargo/direct/host_crs.hpp>
#include <utility>
#include <vector>

namespace spargo::detail {

/// The graph of B + B', without loops, where B takes the rows and columns of a pattern in the given orders.
inline HostLists symmetric_graph(const HostLists& pattern, const std::vector<int>& rows,
                                 const std::vector<int>& columns) {
  const int n = pattern.size();
  const std::vector<int> place_of_column = inverse_order(columns);
  const HostLists transposed = collect_lists(n, [&](auto add) {
    for (int i = 0; i < n; ++i) {
      for (const int j : pattern[rows[i]]) add(place_of_column[j], i);
    }
  });
  HostLists graph;
  graph.items.reserve(pattern.items.size());
  std::vector<int> seen_from(n, -1);
  for (int i = 0; i < n; ++i) {
    const auto link = [&](int j) {
      if (j != i && std::exchange(seen_from[j], i) != i) graph.items.push_back(j);
    };
    for (const int j : transposed[i]) link(j);
    for (const int j : pattern[rows[i]]) link(place_of_column[j]);
    graph.close_list();
  }
  return graph;
}

/// The nodes of a forest, with each subtree together and its root last. Parents have larger numbers; roots have -1.
inline std::vector<int> postorder(const std::vector<int>& parent) {
  const int n = static_cast<int>(parent.size());
  std::vector<int> sizes(n, 1);
  for (int node = 0; node < n; ++node) {
    if (parent[node] >= 0) sizes[parent[node]] += sizes[node];
  }
  std::vector<int> order(n);
  std::vector<int> end_of_children(n);
  for (int node = n - 1, end_of_roots = n; node >= 0; --node) {
    int& end = parent[node] < 0 ? end_of_roots : end_of_children[parent[node]];
    end_of_children[node] = end - 1;
    order[end - 1] = node;
    end -= sizes[node];
  }
  return order;
}

/// The parents of a forest whose nodes are renumbered.
inline std::vector<int> reorder_forest(const std::vector<int>& parent, const std::vector<int>& order) {
  const std::vector<int> place = inverse_order(order);
  std::vector<int> result = in_order(parent, order);
  for (int& node : result) node = node < 0 ? -1 : place[node];
  return result;
}

/// The shape of the factors of a symmetric graph, found in about the time that it takes to read the graph.
struct EliminationTree {
  std::vector<int> order;   ///< the graph's node at each place; a postorder of the tree
  std::vector<int> parent;  ///< by place
  std::vector<int> counts;  ///< the entries in each column of L, with the diagonal

  /// For elimination in an order equivalent to `wanted`.
  EliminationTree(const HostLists& graph, const std::vector<int>& wanted) {
    const std::vector<int> unsorted = find_parents(graph, wanted);
    const std::vector<int> post = postorder(unsorted);
    order = in_order(wanted, post);
    parent = reorder_forest(unsorted, post);
    count_columns(graph);
  }

  [[nodiscard]] double flops() const {
    double sum = 0;
    for (const double count : counts) sum += 2 * count * count;
    return sum;
  }

 private:
  /// Liu's algorithm.
  static std::vector<int> find_parents(const HostLists& graph, const std::vector<int>& wanted) {
    const std::vector<int> place = inverse_order(wanted);
    std::vector<int> parents(graph.size(), -1);
    std::vector<int> ancestor(graph.size(), -1);
    for (int k = 0; k < graph.size(); ++k) {
      for (const int neighbour : graph[wanted[k]]) {
        for (int node = place[neighbour]; node >= 0 && node < k; node = std::exchange(ancestor[node], k)) {
          if (ancestor[node] < 0) parents[node] = k;
        }
      }
    }
    return parents;
  }

  /// After Gilbert, Ng and Peyton. Row i of L is the union of the paths from its entries in A up to i. Each entry adds
  /// 1 to the columns above it; 1 is taken off again where its path meets the previous one, and above i.
  void count_columns(const HostLists& graph) {
    const int n = graph.size();
    const std::vector<int> place = inverse_order(order);
    std::vector<int> previous(n, -1);
    std::vector<int> unfinished = identity_order(n);  // leads to the lowest ancestor that is still to be visited
    counts.assign(n, 0);
    for (int j = 0; j < n; ++j) {
      const auto add_entry = [&](int i) {
        ++counts[j];
        int meeting = std::exchange(previous[i], j);
        if (meeting < 0) return;
        while (unfinished[meeting] != meeting) meeting = unfinished[meeting] = unfinished[unfinished[meeting]];
        --counts[meeting];
      };
      add_entry(j);
      for (const int neighbour : graph[order[j]]) {
        if (place[neighbour] > j) add_entry(place[neighbour]);
      }
      if (parent[j] < 0) continue;
      counts[parent[j]] += counts[j] - 1;
      unfinished[j] = parent[j];
    }
  }
};

}  // namespace spargo::detail
