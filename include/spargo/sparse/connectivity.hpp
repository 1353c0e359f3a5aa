#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <spargo/sparse/column_map.hpp>
#include <spargo/sparse/crs_matrix.hpp>
#include <utility>
#include <vector>

namespace spargo {

/// How a node is held.
enum class Attachment : std::uint8_t {
  firm,    ///< no single node, or column, separates it from all anchors
  hinged,  ///< all its paths to an anchor pass through one other node, or column
  island   ///< it has no path to an anchor
};

/// What `find_loose_parts` takes as the vertices of the graph.
template <DeviceType Device = DefaultDevice>
struct ConnectivityOptions {
  int block_size = 1;                          ///< the unknowns of a node, which are consecutive rows
  std::optional<ColumnMap<Device>> columns{};  ///< if given, a column counts as one vertex, on however many ranks
};

/// The parts of a mesh that can move freely. The lists are on the host, with one element for each node of this rank.
struct LooseParts {
  std::vector<Attachment> attachment;
  std::vector<GlobalIndex> part;  ///< the least node, or column, of the node's island or hinged part; -1 if it is firm
  GlobalIndex islands = 0;        ///< on all ranks
  GlobalIndex hinged_parts = 0;   ///< on all ranks; one that hangs from another belongs to that
};

namespace detail {

/// An edge between two named vertices. One from a vertex to itself just declares it.
struct NamedEdge {
  GlobalIndex from;
  GlobalIndex to;
  std::int64_t is_anchored;  ///< whether `from` is

  auto operator<=>(const NamedEdge&) const = default;
};

struct VertexStatus {
  Attachment attachment = Attachment::firm;
  GlobalIndex part = -1;
};

template <class T>
void keep_distinct(std::vector<T>& items, std::size_t first = 0) {
  std::sort(items.begin() + first, items.end());
  items.erase(std::unique(items.begin() + first, items.end()), items.end());
}

/// An undirected graph with one more vertex, the ground, which all anchored vertices are joined to.
class GroundedGraph {
 public:
  explicit GroundedGraph(const std::vector<NamedEdge>& edges) {
    for (const NamedEdge& edge : edges) {
      if (edge.from == edge.to) names_.push_back(edge.from);
    }
    keep_distinct(names_);
    neighbours_.resize(names_.size() + 1);
    for (const NamedEdge& edge : edges) {
      const std::size_t from = vertex(edge.from);
      const std::size_t to = edge.is_anchored != 0 ? ground() : vertex(edge.to);
      neighbours_[from].push_back(to);
      neighbours_[to].push_back(from);
    }
    visit_.resize(neighbours_.size());
    verdicts_.resize(neighbours_.size());

    search(ground());
    label_hinged_parts();
    for (std::size_t root = 0; root < ground(); ++root) {
      if (visit_[root].time != 0) continue;
      const std::size_t first = order_.size();
      search(root);
      label(first, order_.size(), Attachment::island);
      ++islands;
    }
  }

  [[nodiscard]] VertexStatus verdict(GlobalIndex name) const { return verdicts_[vertex(name)]; }

  GlobalIndex islands = 0;
  GlobalIndex hinged_parts = 0;

 private:
  struct Visit {
    std::size_t time = 0;  ///< one more than its place in `order_`; 0 until it is reached
    std::size_t low = 0;   ///< the earliest time that an edge from its subtree reaches
    std::size_t end = 0;   ///< where its subtree ends in `order_`
    std::size_t parent = 0;
    std::size_t next_edge = 0;
  };

  [[nodiscard]] std::size_t ground() const { return names_.size(); }
  [[nodiscard]] std::size_t vertex(GlobalIndex name) const {
    return std::lower_bound(names_.begin(), names_.end(), name) - names_.begin();
  }

  /// The depth-first search of Hopcroft and Tarjan, without recursion.
  void search(std::size_t root) {
    const auto enter = [&](std::size_t v, std::size_t parent) {
      order_.push_back(v);
      visit_[v] = {.time = order_.size(), .low = order_.size(), .parent = parent};
      return v;
    };
    for (std::size_t v = enter(root, root); visit_[root].end == 0;) {
      Visit& here = visit_[v];
      if (here.next_edge == neighbours_[v].size()) {
        here.end = order_.size();
        v = here.parent;
        visit_[v].low = std::min(visit_[v].low, here.low);
      } else if (const std::size_t w = neighbours_[v][here.next_edge++]; visit_[w].time == 0) {
        v = enter(w, v);
      } else {
        here.low = std::min(here.low, visit_[w].time);
      }
    }
  }

  /// A subtree from which no edge leads past its parent hangs from that parent alone.
  void label_hinged_parts() {
    for (std::size_t k = 1; k < order_.size();) {
      const Visit& top = visit_[order_[k]];
      if (top.parent == ground() || top.low < visit_[top.parent].time) {
        ++k;
        continue;
      }
      label(std::exchange(k, top.end), top.end, Attachment::hinged);
      ++hinged_parts;
    }
  }

  void label(std::size_t first, std::size_t end, Attachment attachment) {
    const GlobalIndex least = names_[*std::min_element(order_.data() + first, order_.data() + end)];
    for (std::size_t k = first; k < end; ++k) verdicts_[order_[k]] = {attachment, least};
  }

  std::vector<GlobalIndex> names_;
  std::vector<std::vector<std::size_t>> neighbours_;
  std::vector<Visit> visit_;
  std::vector<std::size_t> order_;
  std::vector<VertexStatus> verdicts_;
};

/// The distinct edges that this rank's nonzero entries make between the vertices that `names` gives its nodes.
template <class Matrix>
std::vector<NamedEdge> named_edges(const Matrix& A, int block_size, const std::vector<GlobalIndex>& names,
                                   const std::vector<int>& is_anchored) {
  std::vector<GlobalIndex> of_row(A.halo().size());
  for (int i = 0; i < A.local_rows(); ++i) of_row[i] = names[i / block_size];
  const auto with_ghosts = to_device(A.context().pooled(), "spargo::connectivity::names", of_row);
  A.halo().exchange(with_ghosts);
  of_row = to_host(A.context(), with_ghosts);

  const auto offsets = to_host(A.context(), A.offsets());
  const auto columns = to_host(A.context(), A.indices());
  const auto values = to_host(A.context(), A.values());
  std::vector<NamedEdge> edges;
  std::size_t run = 0;  // where the edges of the latest run of rows with one name begin
  for (int i = 0; i < A.local_rows(); ++i) {
    if (i > 0 && of_row[i] != of_row[i - 1]) run = edges.size();
    edges.push_back({of_row[i], of_row[i], is_anchored[i / block_size] != 0 ? 1 : 0});
    for (auto k = offsets[i]; k < offsets[i + 1]; ++k) {
      if (values[k] != typename Matrix::scalar_type(0)) edges.push_back({of_row[i], of_row[columns[k]], 0});
    }
    keep_distinct(edges, run);
  }
  keep_distinct(edges);
  return edges;
}

/// Rank 0 searches the edges of all ranks, and answers for the vertices that each has named. Collective.
inline LooseParts judge_vertices(const Communicator& communicator, std::vector<NamedEdge> edges,
                                 const std::vector<GlobalIndex>& names) {
  std::vector<GlobalIndex> distinct = names;
  keep_distinct(distinct);
  std::vector<NamedEdge> all_edges;
  for (const auto& message : communicator.deliver<NamedEdge>({{0, std::move(edges)}}))
    all_edges.insert(all_edges.end(), message.items.begin(), message.items.end());
  const GroundedGraph graph(all_edges);

  std::vector<Message<VertexStatus>> answers;
  for (const auto& question : communicator.deliver<GlobalIndex>({{0, distinct}})) {
    answers.push_back({question.rank, {}});
    for (const GlobalIndex name : question.items) answers.back().items.push_back(graph.verdict(name));
  }
  const auto arrived = communicator.deliver(std::move(answers));
  LooseParts parts{{}, {}, communicator.sum(graph.islands), communicator.sum(graph.hinged_parts)};
  for (const GlobalIndex name : names) {
    const VertexStatus verdict = arrived.front().items[std::ranges::lower_bound(distinct, name) - distinct.begin()];
    parts.attachment.push_back(verdict.attachment);
    parts.part.push_back(verdict.part);
  }
  return parts;
}

}  // namespace detail

/// Finds the islands and the hinged parts in the graph of A's nonzero entries, which make a system singular or nearly
/// so. `is_anchored` is nonzero for the nodes of this rank that friction or a boundary condition holds. The search
/// runs on the host of rank 0, whose memory must hold the graph of all nodes, or columns. Collective.
template <CrsMatrixType Matrix>
LooseParts find_loose_parts(const Matrix& A, const Array<int, typename Matrix::device_type>& is_anchored,
                            const ConnectivityOptions<typename Matrix::device_type>& options = {}) {
  require_square(A, "find_loose_parts");
  const Layout nodes = A.row_layout().scaled(1, options.block_size);
  return A.communicator().collectively([&] {
    std::vector<GlobalIndex> names(nodes.local_size());
    std::iota(names.begin(), names.end(), nodes.first());
    if (options.columns) names = to_host(A.context(), options.columns->column);
    if (is_anchored.size() != nodes.local_size() || std::ssize(names) != nodes.local_size()) {
      fail("find_loose_parts: {} nodes need as many anchor flags and columns, not {} and {}", nodes.local_size(),
           is_anchored.size(), names.size());
    }
    return detail::judge_vertices(
        A.communicator(), detail::named_edges(A, options.block_size, names, to_host(A.context(), is_anchored)), names);
  });
}

}  // namespace spargo
