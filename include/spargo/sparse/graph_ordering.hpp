#pragma once

#include <Kokkos_BitManipulation.hpp>
#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/sparse/graph.hpp>
#include <spargo/sparse/tickets.hpp>
#include <utility>

// Orderings by colour and by level. The parallel colourings of Kokkos Kernels are speculative, so they differ from run
// to run, and its deterministic one visits the host after each level. This is the serial greedy colouring, whatever
// the back end.

namespace spargo::detail {

/// A permutation of nodes, as a kernel sees it.
struct Renumbering {
  const int* to = nullptr;  ///< null for the identity

  KOKKOS_FORCEINLINE_FUNCTION int operator()(int node) const { return to != nullptr ? to[node] : node; }
};

/// A new numbering of nodes. The default leaves them as they are.
template <DeviceType Device>
struct Ordering {
  Array<int, Device> old_numbers;
  Array<int, Device> new_numbers;

  [[nodiscard]] bool is_identity() const { return old_numbers.empty(); }
  [[nodiscard]] Renumbering to_old() const { return {old_numbers.data()}; }
  [[nodiscard]] Renumbering to_new() const { return {new_numbers.data()}; }
};

/// The ordering that puts node `old_numbers[i]` in place i.
template <class Device>
SPARGO_LAUNCHER Ordering<Device> ordering_from(const Context<Device>& context, const Array<int, Device>& old_numbers) {
  const Array<int, Device> new_numbers(context, "spargo::ordering", old_numbers.size());
  const int* old_number = old_numbers.data();
  int* new_number = new_numbers.data();
  for_each(
      context, "spargo::ordering::invert", static_cast<int>(old_numbers.size()),
      KOKKOS_LAMBDA(int i) { new_number[old_number[i]] = i; });
  return {old_numbers, new_numbers};
}

/// One ordering after another.
template <class Device>
Ordering<Device> compose(const Context<Device>& context, const Ordering<Device>& first,
                         const Ordering<Device>& second) {
  if (first.is_identity()) return second;
  if (second.is_identity()) return first;
  const Array<int, Device> old_numbers(context, "spargo::ordering", first.old_numbers.size());
  gather(context, first.old_numbers.data(), second.old_numbers, old_numbers.data());
  return ordering_from(context, old_numbers);
}

template <class Device>
SPARGO_LAUNCHER Graph<Device> renumbered(const Graph<Device>& graph, const Ordering<Device>& ordering) {
  if (ordering.is_identity()) return graph;
  const Adjacency lists = graph.adjacency();
  const Renumbering to_old = ordering.to_old();
  const Renumbering to_new = ordering.to_new();
  return gather_graph(
      graph.context, graph.nodes(), KOKKOS_LAMBDA(int i) { return lists[to_old(i)].size; },
      KOKKOS_LAMBDA(int i, NodeSet& set) {
        for (const int j : lists[to_old(i)]) set.add(to_new(j));
      });
}

/// The length of the longest chain of earlier neighbours.
struct LevelRule {
  KOKKOS_FORCEINLINE_FUNCTION int operator()(NodeList earlier, const int* labels) const {
    int level = 0;
    for (const int j : earlier) level = Kokkos::max(level, peek(labels + j) + 1);
    return level;
  }
};

/// The first colour that no earlier neighbour has.
struct ColourRule {
  KOKKOS_FORCEINLINE_FUNCTION int operator()(NodeList earlier, const int* labels) const {
    for (int first = 0;; first += 64) {
      std::uint64_t taken = 0;
      for (const int j : earlier) {
        const auto bit = static_cast<unsigned>(peek(labels + j) - first);
        if (bit < 64) taken |= std::uint64_t{1} << bit;
      }
      if (~taken != 0) return first + Kokkos::countr_one(taken);
    }
  }
};

/// A GPU thread labels its node once the earlier neighbours have labels. Those may belong to its own warp, so the team
/// tries in rounds, and no thread ever spins alone.
template <class Rule>
struct LabelWhenReady {
  static constexpr int threads = 256;
  static constexpr int tries_per_round = 8;
  Adjacency lists;
  int nodes;
  int* labels;

  template <class Team>
  KOKKOS_FUNCTION void operator()(const Team& team, int tile) const {
    int* unfinished = reinterpret_cast<int*>(team.scratch);
    const int i = tile * threads + team.rank();
    bool is_done = i >= nodes;
    const NodeList earlier = is_done ? NodeList{} : lists[i].below(i);
    int awaited = earlier.size;
    if (team.rank() == 0) *unfinished = Kokkos::min(int{threads}, nodes - i);
    for (;;) {
      team.barrier();
      const bool is_finished = *unfinished == 0;
      team.barrier();
      if (is_finished) return;
      for (int attempt = 0; attempt < tries_per_round && !is_done; ++attempt) {
        while (awaited > 0 && peek(labels + earlier.nodes[awaited - 1]) >= 0) --awaited;
        if (awaited > 0) continue;
        post(labels + i, Rule()(earlier, labels));
        Team::fetch_add(unfinished, -1);
        is_done = true;
      }
    }
  }
};

/// Gives each node the label that `Rule` derives from those of its earlier neighbours.
template <class Rule, class Device>
Array<int, Device> label_in_order(const Graph<Device>& graph) {
  const int n = graph.nodes();
  const auto labels = filled<int>(graph.context, "spargo::labels", n, -1);
  const Adjacency lists = graph.adjacency();
  if constexpr (is_gpu<Device>) {
    using Kernel = LabelWhenReady<Rule>;
    const int teams = graph.context.space().concurrency() / Kernel::threads;
    Tickets<Device>(graph.context)
        .run("spargo::graph::label", divide_up(n, Kernel::threads), {teams, Kernel::threads, sizeof(int)},
             Kernel{lists, n, labels.data()});
  } else {
    for_each(graph.context, "spargo::graph::label", 1, [=, label = labels.data()](int /*only*/) {
      for (int i = 0; i < n; ++i) label[i] = Rule()(lists[i].below(i), label);
    });
  }
  return labels;
}

/// The nodes in ascending order of their labels, which lie below `count`, by a stable radix sort that takes a bit at a
/// time. `group_by_key` suits short groups only, and a colour may hold half of all nodes.
template <class Device>
SPARGO_LAUNCHER Array<int, Device> sort_by_label(const Context<Device>& context, const Array<int, Device>& labels,
                                                 int count) {
  const auto n = static_cast<int>(labels.size());
  Array<int, Device> nodes(context, "spargo::ordering", n);
  Array<int, Device> moved(context, "spargo::ordering", n);
  const Array<int, Device> zeros(context, "spargo::zeros", std::int64_t{n} + 1);
  const int* label = labels.data();
  int* zeros_before = zeros.data();
  for (int bit = 0; bit == 0 || (count - 1) >> bit > 0; ++bit) {
    const Renumbering from{bit == 0 ? nullptr : nodes.data()};
    int* to = moved.data();
    for_each(
        context, "spargo::ordering::test", n, KOKKOS_LAMBDA(int k) { zeros_before[k] = (~label[from(k)] >> bit) & 1; });
    const auto all_zeros = static_cast<int>(lengths_to_offsets(context, zeros).total);
    for_each(
        context, "spargo::ordering::move", n, KOKKOS_LAMBDA(int k) {
          to[zeros_before[k + 1] > zeros_before[k] ? zeros_before[k] : all_zeros + (k - zeros_before[k])] = from(k);
        });
    std::swap(nodes, moved);
  }
  return nodes;
}

/// The nodes of each label under `Rule`. No edge joins two nodes of one group, in either direction.
template <class Rule, class Device>
SPARGO_LAUNCHER Groups<int, Device> independent_sets(const Graph<Device>& graph) {
  const int n = graph.nodes();
  const Array<int, Device> labels = label_in_order<Rule>(symmetrized(graph));
  const int* label = labels.data();
  const auto last = reduce<Largest<int>>(
      graph.context, "spargo::graph::count_labels", n, KOKKOS_LAMBDA(int i) { return Largest<int>{label[i]}; });
  const int count = std::max(last.value, 0) + 1;
  const Groups<int, Device> sets{filled<int>(graph.context, "spargo::offsets", count + 1, 0),
                                 sort_by_label(graph.context, labels, count)};
  const int* node = sets.items.data();
  int* offset = sets.offsets.data();
  for_each(
      graph.context, "spargo::graph::end_sets", n, KOKKOS_LAMBDA(int k) {
        if (k + 1 == n || label[node[k + 1]] != label[node[k]]) offset[label[node[k]] + 1] = k + 1;
      });
  return sets;
}

/// Numbers the nodes colour by colour.
template <class Device>
Ordering<Device> colour_ordering(const Graph<Device>& graph) {
  return ordering_from(graph.context, independent_sets<ColourRule>(graph).items);
}

}  // namespace spargo::detail
