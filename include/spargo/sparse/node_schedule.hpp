#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <spargo/sparse/graph_ordering.hpp>
#include <utility>
#include <vector>

// Loops in which a node needs the results of its earlier neighbours, or of its later ones. Their bodies are
// `body(team, first, last)`, for nodes that do not depend on each other: one on a CPU, and a tile on a GPU.

namespace spargo::detail {

enum class Direction : std::uint8_t { forward, backward };

/// What the body of a loop needs for each node.
struct NodeWork {
  static constexpr int team_threads = 128;
  int rows = 1;  ///< a GPU gives each a thread
  std::size_t scratch_bytes = 0;

  [[nodiscard]] int nodes_per_tile() const {
    return std::min(team_threads / rows, static_cast<int>(team_scratch_limit / (scratch_bytes + 1)));
  }
  [[nodiscard]] TeamShape shape(int teams) const { return {teams, team_threads, nodes_per_tile() * scratch_bytes}; }
};

template <class Body>
struct TileOfNodes {
  Body body;
  int nodes;
  int tile_nodes;

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, int tile) const {
    const int last = Kokkos::min(nodes, (tile + 1) * tile_nodes);
    if constexpr (Team::is_one_thread) {
      for (int i = tile * tile_nodes; i < last; ++i) body(team, i, i + 1);
    } else {
      body(team, tile * tile_nodes, last);
    }
  }
};

/// Runs such a body on nodes that are all independent.
template <class Device, class Body>
void for_each_node(const Context<Device>& context, const char* label, int nodes, NodeWork work, const Body& body) {
  const int tile_nodes = work.nodes_per_tile();
  for_each_team(context, label, work.shape(divide_up(nodes, tile_nodes)), TileOfNodes<Body>{body, nodes, tile_nodes});
}

/// The schedule of a CPU. Single nodes in the order of their levels would miss the cache, so it cuts the nodes into
/// runs of consecutive ones, and finds the levels of the runs. Where those are too narrow, one thread takes all nodes.
template <DeviceType Device, bool = is_gpu<Device>>
class NodeSchedule {
 public:
  NodeSchedule(const Graph<Device>& graph, NodeWork work) : context_(graph.context), work_(work) {
    const int n = graph.nodes();
    const std::int64_t entries = (graph.edges() + n) * work.rows * work.rows;
    if (context_.space().concurrency() > 1 && entries > 16 * run_entries) {
      const Graph<Device> both_ways = symmetrized(graph);
      context_.fence();
      cut_runs(both_ways.adjacency(), n, static_cast<int>(divide_up(n * run_entries, entries)));
    }
    if (levels_.empty() || entries < 2 * run_entries * std::ssize(levels_)) levels_.assign(1, {{0, n}});
  }

  /// How the nodes must be renumbered for `run`.
  [[nodiscard]] Ordering<Device> ordering() const { return {}; }

  template <class Body>
  void run(const char* label, Direction direction, const Body& body) const {
    for_each_run(label, direction, [=](const Team<Device>& team, int first, int last) {
      for (int step = 0; step < last - first; ++step) {
        const int i = direction == Direction::forward ? first + step : last - 1 - step;
        body(team, i, i + 1);
      }
    });
  }

  /// Calls `body(team, first, last)` on whole runs, whose nodes it must take in order.
  template <class Body>
  void for_each_run(const char* label, Direction direction, const Body& body) const {
    for (std::size_t step = 0; step < levels_.size(); ++step) {
      const std::vector<Run>& runs = levels_[direction == Direction::forward ? step : levels_.size() - 1 - step];
      for_each_team(context_, label, work_.shape(static_cast<int>(runs.size())),
                    [=, run = runs.data()](const Team<Device>& team, int k) { body(team, run[k].first, run[k].last); });
    }
  }

 private:
  /// About ten microseconds of work, against one or two for the barrier after a level.
  static constexpr std::int64_t run_entries = 8192;

  struct Run {
    int first, last;
  };

  /// A run also ends where the next node can do without it, as at the start of a grid's plane. That lets the start of
  /// one plane overlap the end of the plane before.
  void cut_runs(Adjacency lists, int n, int longest) {
    std::vector<int> levels(n);
    int first = 0;
    int level = 0;
    const auto end_run = [&](int last) {
      std::fill(levels.begin() + first, levels.begin() + last, level);
      if (level == std::ssize(levels_)) levels_.emplace_back();
      levels_[level].push_back({first, last});
      first = last;
    };
    for (int i = 0; i < n; ++i) {
      int needed = 0;
      bool needs_run = false;
      for (const int j : lists[i]) {
        if (j < first) needed = std::max(needed, levels[j] + 1);
        needs_run = needs_run || (j >= first && j < i);
      }
      if (i - first >= longest || (i - first > longest / 32 && !needs_run && needed != level)) {
        end_run(i);
        level = needs_run ? level + 1 : 0;
      }
      level = std::max(level, needed);
    }
    end_run(n);
  }

  Context<Device> context_;
  NodeWork work_;
  std::vector<std::vector<Run>> levels_;
};

/// Nodes of one level that a GPU team takes together.
struct alignas(16) LevelTile {
  int first, last;
  int predecessors;  ///< the tiles of all levels that come before its own
  int herald;        ///< a node that is finished shortly before the tile's turn, or -1
};

/// Runs a tile once all earlier levels are finished.
template <class Body>
struct TileInTurn {
  Body body;
  const LevelTile* tiles;
  int* finished;

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, int ticket) const {
    const LevelTile tile = tiles[ticket];
    // A fence pairs only with an atomic of its own thread; the barriers pass its order on to the team.
    if (team.rank() == 0) {
      while (peek(finished) < tile.predecessors) {
      }
      Kokkos::memory_fence();
    }
    team.barrier();
    body(team, tile.first, tile.last);
    team.barrier();
    if (team.rank() == 0) {
      Kokkos::memory_fence();
      Kokkos::atomic_add(finished, 1);
    }
  }
};

template <class Body>
struct TileAtOnce {
  Body body;
  const LevelTile* tiles;

  template <class Team>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, int ticket) const {
    body(team, tiles[ticket]);
  }
};

/// The schedule of a GPU. It numbers the nodes level by level, and runs all levels in one launch.
template <DeviceType Device>
class NodeSchedule<Device, true> {
 public:
  NodeSchedule(const Graph<Device>& graph, NodeWork work)
      : context_(graph.context), work_(work), tickets_(context_), finished_(context_, "spargo::finished", 1) {
    const Groups<int, Device> levels = independent_sets<LevelRule>(graph);
    const std::vector<int> starts = to_host(context_, levels.offsets);
    ordering_ = ordering_from(context_, levels.items);
    forward_ = to_device(context_, "spargo::tiles", cut_tiles(starts, Direction::forward));
    backward_ = to_device(context_, "spargo::tiles", cut_tiles(starts, Direction::backward));
    const std::int64_t wanted = levels_in_flight * divide_up(forward_.size(), std::ssize(starts) - 1);
    teams_ = static_cast<int>(std::min<std::int64_t>(wanted, context_.space().concurrency() / NodeWork::team_threads));
  }

  [[nodiscard]] Ordering<Device> ordering() const { return ordering_; }

  template <class Body>
  void run(const char* label, Direction direction, const Body& body) const {
    fill(context_, finished_, 0);
    tickets_.run(label, count(), work_.shape(teams_), TileInTurn<Body>{body, tiles(direction), finished_.data()});
  }

  /// Starts `body(team, tile)` in order, but leaves it to the body to wait for results. It gets no scratch memory.
  template <class Body>
  void run_eagerly(const char* label, Direction direction, const Body& body) const {
    tickets_.run(label, count(), {teams_, NodeWork::team_threads, 0}, TileAtOnce<Body>{body, tiles(direction)});
  }

 private:
  /// Teams that run ahead have their entries loaded when their turn comes.
  static constexpr int levels_in_flight = 16;
  static constexpr int herald_distance = 2;

  [[nodiscard]] int count() const { return static_cast<int>(forward_.size()); }
  [[nodiscard]] const LevelTile* tiles(Direction direction) const {
    return (direction == Direction::forward ? forward_ : backward_).data();
  }

  [[nodiscard]] std::vector<LevelTile> cut_tiles(const std::vector<int>& starts, Direction direction) const {
    const int levels = static_cast<int>(starts.size()) - 1;
    const auto nth_level = [&](int step) {
      const int level = direction == Direction::forward ? step : levels - 1 - step;
      return std::pair(starts[level], starts[level + 1]);
    };
    const int width = work_.nodes_per_tile();
    std::vector<LevelTile> list;
    list.reserve(starts.back() / width + levels);
    for (int step = 0; step < levels; ++step) {
      const auto predecessors = static_cast<int>(list.size());
      const auto [begin, end] = nth_level(step);
      const auto [early_begin, early_end] = nth_level(std::max(step - herald_distance, 0));
      for (int i = begin; i < end; i += width) {
        const auto alike = static_cast<int>(std::int64_t{i - begin} * (early_end - early_begin) / (end - begin));
        list.push_back({i, std::min(i + width, end), predecessors, step < herald_distance ? -1 : early_begin + alike});
      }
    }
    return list;
  }

  Context<Device> context_;
  NodeWork work_;
  Tickets<Device> tickets_;
  Array<int, Device> finished_;
  Ordering<Device> ordering_;
  Array<LevelTile, Device> forward_, backward_;
  int teams_ = 0;
};

}  // namespace spargo::detail
