#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/multigrid/strength.hpp>
#include <vector>

namespace spargo::detail {

/// A row's part in the search for roots: out, a root, or else undecided, with this priority.
using RootState = std::uint32_t;
inline constexpr RootState not_root = 0;
inline constexpr RootState is_root = ~RootState{0};

KOKKOS_FORCEINLINE_FUNCTION bool is_undecided(RootState state) { return state != not_root && state != is_root; }

template <class Device>
SPARGO_LAUNCHER int count_undecided(const Context<Device>& context, const RootState* states, int n) {
  return reduce<int>(
      context, "spargo::roots::count", n, KOKKOS_LAMBDA(int i) { return is_undecided(states[i]) ? 1 : 0; });
}

template <class Device>
KOKKOS_FORCEINLINE_FUNCTION RootState highest_around(const StrongEdges<Device>& edges, const RootState* values, int i) {
  RootState highest = values[i];
  edges.for_each_edge(i, edges.degrees[i], [&](std::int64_t edge) {
    const RootState value = values[edges.neighbours[edge]];
    highest = value > highest ? value : highest;
  });
  return highest;
}

/// A maximal set of rows that are more than two strong edges apart, by Luby's rounds. Priorities hash the global index,
/// so it is the same on any number of ranks, which the MIS-2 of Kokkos Kernels cannot be. Collective.
template <class Device>
SPARGO_LAUNCHER Array<RootState, Device> choose_roots(const StrongGraph<Device>& graph) {
  const Context<Device>& context = graph.context;
  const Halo<Device>& halo = graph.halo;
  const Array<RootState, Device> states(context, "spargo::roots::states", halo.size());
  const Array<RootState, Device> nearby_states(context, "spargo::roots::nearby", halo.size());
  const StrongEdges<Device> edges = graph.edges();
  const GlobalIndex first = halo.layout().first();
  const int n = halo.owned();
  RootState* state = states.data();
  RootState* nearby = nearby_states.data();
  for_each(
      context, "spargo::roots::priorities", n, KOKKOS_LAMBDA(int i) {
        // A follower would be alone in its aggregate, so it waits for all others.
        const auto priority =
            static_cast<RootState>(hash64(~(first + i)) >> 34) + (edges.is_follower[i] ? 1 : 1U << 31);
        nearby[i] = state[i] = edges.degrees[i] > 0 ? priority : not_root;
      });

  const auto any_undecided = [&] { return halo.layout().communicator().any(count_undecided(context, state, n) > 0); };
  for (int round = 0; round < 6 || round % 3 != 0 || any_undecided(); ++round) {  // asking costs more than a round
    halo.exchange(states);
    for_each_where(
        context, "spargo::roots::spread", n, KOKKOS_LAMBDA(int i) { return is_undecided(nearby[i]); },
        KOKKOS_LAMBDA(int i) { nearby[i] = highest_around(edges, state, i); });
    halo.exchange(nearby_states);
    for_each_where(
        context, "spargo::roots::decide", n, KOKKOS_LAMBDA(int i) { return is_undecided(state[i]); },
        KOKKOS_LAMBDA(int i) {
          const RootState own = state[i];
          const RootState highest = nearby[i] == is_root ? is_root : highest_around(edges, nearby, i);
          // Masks in place of branches: out if a root is near, and a root if nothing near is higher.
          state[i] = (own | (highest == own ? is_root : 0)) & (RootState{highest == is_root} - 1);
        });
  }
  return states;
}

/// Merges the ranges of consecutive ranks until those that own rows have at least `least_rows` on average.
inline Layout concentrate(const Layout& layout, GlobalIndex least_rows) {
  const int ranks = layout.communicator().size();
  int group = 1;
  while (group < ranks && layout.size() < least_rows * divide_up(ranks, group)) group *= 2;
  std::vector<GlobalIndex> starts;
  for (int rank = 0; rank <= ranks; ++rank)
    starts.push_back(layout.start(std::min(ranks, divide_up(rank, group) * group)));
  return {layout.communicator(), std::move(starts)};
}

/// The aggregate of every owned and ghost row, in the numbering of `coarse`, or -1 for an isolated row.
template <class Device>
struct Aggregates {
  Halo<Device> coarse;
  Array<int, Device> of_row;
};

/// Rows that have no aggregate yet take that of their strongest neighbour that has one.
template <class Device>
SPARGO_LAUNCHER Array<GlobalIndex, Device> join_neighbours(const StrongGraph<Device>& graph,
                                                           const Array<GlobalIndex, Device>& known) {
  const Array<GlobalIndex, Device> joined(graph.context, "spargo::aggregates", known.size());
  const StrongEdges<Device> edges = graph.edges();
  const GlobalIndex* before = known.data();
  GlobalIndex* after = joined.data();
  graph.halo.exchange(known);
  for_each(
      graph.context, "spargo::aggregates::join", edges.rows,
      KOKKOS_LAMBDA(int i) {
        int strongest = i;
        EdgeWeight most = 0;
        edges.for_each_edge(i, before[i] < 0 ? edges.degrees[i] : 0, [&](std::int64_t edge) {
          const int j = edges.neighbours[edge];
          const EdgeWeight weight = edges.weights[edge] & ~static_cast<EdgeWeight>(before[j] >> 63);
          strongest ^= (strongest ^ j) & -int{weight > most};  // masks, as a CPU cannot predict these branches
          most = weight > most ? weight : most;
        });
        after[i] = before[strongest];
      },
      8);
  return joined;
}

/// Groups the rows around well-spaced roots. Aggregates cross the boundaries between ranks. Collective.
template <class Device>
SPARGO_LAUNCHER Aggregates<Device> aggregate(const StrongGraph<Device>& graph, GlobalIndex least_rows_per_rank) {
  const Region region("spargo::amg::aggregate");
  const Context<Device>& context = graph.context;
  const int n = graph.halo.owned();
  const Array<RootState, Device> states = choose_roots(graph);
  const Array<int, Device> numbers(context, "spargo::roots::numbers", n + 1);
  const RootState* state = states.data();
  int* number = numbers.data();
  for_each(
      context, "spargo::roots::flag", n, KOKKOS_LAMBDA(int i) { number[i] = state[i] == is_root ? 1 : 0; });
  const Layout by_root =
      Layout::from_local_size(graph.halo.layout().communicator(), lengths_to_offsets(context, numbers).total);

  Array<GlobalIndex, Device> global(context, "spargo::aggregates", graph.halo.size());
  const GlobalIndex first = by_root.first();
  GlobalIndex* of_root = global.data();
  for_each(
      context, "spargo::roots::number", n,
      KOKKOS_LAMBDA(int i) { of_root[i] = state[i] == is_root ? first + number[i] : -1; });
  for (int distance = 1; distance <= 2; ++distance) global = join_neighbours(graph, global);
  graph.halo.exchange(global);

  const GlobalIndex* of_row = global.data();
  const Aggregates<Device> aggregates{halo_for(
                                          context, concentrate(by_root, least_rows_per_rank), global.size(),
                                          KOKKOS_LAMBDA(std::int64_t i) { return of_row[i]; }),
                                      {context, "spargo::aggregates", global.size()}};
  const IndexMap map = aggregates.coarse.map();
  int* local = aggregates.of_row.data();
  for_each(
      context, "spargo::aggregates::renumber", global.size(),
      KOKKOS_LAMBDA(std::int64_t i) { local[i] = of_row[i] < 0 ? -1 : map.local(of_row[i]); });
  return aggregates;
}

}  // namespace spargo::detail
