#pragma once

#ifdef SPARGO_HAS_METIS

#include <metis.h>

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <spargo/sparse/coo_plan.hpp>
#include <spargo/sparse/crs_matrix.hpp>
#include <spargo/sparse/pattern_guard.hpp>
#include <utility>
#include <vector>

namespace spargo {
namespace detail {

/// For each node, a block of rows, on this rank: the number of other nodes that it reads, and then those nodes.
template <class Pattern>
std::vector<GlobalIndex> node_neighbours(const Pattern& pattern, int block_size) {
  const auto offsets = to_host(pattern.context, pattern.offsets);
  const auto indices = to_host(pattern.context, pattern.indices);
  const IndexMap map = pattern.columns.host_map();
  std::vector<GlobalIndex> lists;
  std::vector<GlobalIndex> nodes;
  for (int row = 0; row < pattern.local_rows(); row += block_size) {
    nodes.clear();
    for (auto k = offsets[row]; k < offsets[row + block_size]; ++k) {
      nodes.push_back(map.global(static_cast<int>(indices[k])) / block_size);
    }
    std::erase(nodes, map.global(row) / block_size);
    std::sort(nodes.begin(), nodes.end());
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    lists.push_back(std::ssize(nodes));
    lists.insert(lists.end(), nodes.begin(), nodes.end());
  }
  return lists;
}

inline void require_metis_holds(std::int64_t count) {
  if (count > std::numeric_limits<idx_t>::max()) {
    fail("Repartition: the graph is too large for {}-bit METIS. Use a 64-bit build of it", IDXTYPEWIDTH);
  }
}

/// The part of each node, from the `node_neighbours` of all ranks.
inline std::vector<idx_t> metis_parts(std::vector<Message<GlobalIndex>> lists, GlobalIndex nodes, int ranks) {
  require_metis_holds(nodes);
  std::vector<std::pair<idx_t, idx_t>> edges;  // in both directions, as METIS demands
  idx_t node = 0;
  for (Message<GlobalIndex>& message : lists) {
    const std::vector<GlobalIndex> items = std::move(message.items);
    for (auto item = items.begin(); item != items.end(); ++node) {
      for (GlobalIndex left = *item++; left > 0; --left, ++item) {
        edges.emplace_back(node, static_cast<idx_t>(*item));
        edges.emplace_back(static_cast<idx_t>(*item), node);
      }
    }
  }
  std::sort(edges.begin(), edges.end());
  edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
  require_metis_holds(std::ssize(edges));

  std::vector<idx_t> parts(nodes);
  if (edges.empty() || nodes < GlobalIndex{8} * ranks) {  // METIS balances so few nodes badly, and prints complaints
    for (GlobalIndex i = 0; i < nodes; ++i) parts[i] = static_cast<idx_t>(i * ranks / nodes);
    return parts;
  }
  std::vector<idx_t> offsets(nodes + 1);
  std::vector<idx_t> neighbours;
  neighbours.reserve(edges.size());
  for (const auto& [from, to] : std::exchange(edges, {})) {
    ++offsets[from + 1];
    neighbours.push_back(to);
  }
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());

  auto node_count = static_cast<idx_t>(nodes);
  idx_t part_count = ranks;
  idx_t constraints = 1;
  idx_t cut = 0;
  const int status = METIS_PartGraphKway(&node_count, &constraints, offsets.data(), neighbours.data(), nullptr, nullptr,
                                         nullptr, &part_count, nullptr, nullptr, nullptr, &cut, parts.data());
  if (status == METIS_ERROR_MEMORY) fail("Repartition: METIS ran out of memory on a graph of {} nodes", nodes);
  if (status != METIS_OK) fail("Repartition: METIS failed with status {}", status);
  return parts;
}

/// Numbers the nodes part by part. Each rank is told the size of its part, then the new numbers of its present nodes.
inline std::vector<Message<GlobalIndex>> number_by_part(const std::vector<idx_t>& parts, const Layout& nodes) {
  std::vector<GlobalIndex> sizes(nodes.communicator().size());
  for (const idx_t part : parts) ++sizes[part];
  std::vector<GlobalIndex> next(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), next.begin(), GlobalIndex{0});
  std::vector<Message<GlobalIndex>> answers;
  for (int rank = 0; rank < std::ssize(sizes); ++rank) {
    answers.push_back({rank, {sizes[rank]}});
    for (GlobalIndex i = nodes.start(rank); i < nodes.start(rank + 1); ++i) {
      answers.back().items.push_back(next[parts[i]]++);
    }
  }
  return answers;
}

/// A new layout, and the new global index of each row that this rank has now.
struct RowRenumbering {
  Layout layout;
  std::vector<GlobalIndex> rows;
};

template <class Pattern>
RowRenumbering partition(const Pattern& pattern, int block_size) {
  const Communicator& communicator = pattern.rows.communicator();
  const Layout nodes = pattern.rows.scaled(1, block_size);
  RowRenumbering result{pattern.rows, std::vector<GlobalIndex>(pattern.local_rows())};
  if (communicator.is_serial()) {
    std::iota(result.rows.begin(), result.rows.end(), 0);
    return result;
  }
  auto mail = communicator.deliver<GlobalIndex>({{0, node_neighbours(pattern, block_size)}});
  if (communicator.rank() == 0) {
    mail = number_by_part(metis_parts(std::move(mail), nodes.size(), communicator.size()), nodes);
  }
  const std::vector<GlobalIndex> answer = std::move(communicator.deliver(std::move(mail)).front().items);
  result.layout = Layout::from_local_size(communicator, answer.front() * block_size);
  for (int i = 0; i < pattern.local_rows(); ++i)
    result.rows[i] = answer[1 + i / block_size] * block_size + i % block_size;
  return result;
}

/// The new global index of the local index `old[k]`.
template <class Index>
struct Renumbered {
  const GlobalIndex* numbers;
  const Index* old;
  KOKKOS_FUNCTION GlobalIndex operator()(std::int64_t k) const { return numbers[old[k]]; }
};

}  // namespace detail

/// Moves the rows of a square matrix between ranks, and renumbers rows and columns alike, so that few ghosts are left.
///
/// METIS is serial: rank 0 gathers the graph of the blocks, though not the values. All calls are collective.
template <CrsMatrixType Matrix>
class Repartition {
 public:
  using vector_type = typename Matrix::vector_type;

  /// Reads the pattern of A only. Each `block_size` consecutive rows stay together and in order.
  explicit Repartition(const Matrix& A, int block_size = 1)
      : Repartition(A.communicator().collectively([&] {
          require_square(A, "Repartition");
          return Repartition(A.pattern(), detail::partition(A.pattern(), block_size));
        })) {}

  /// The new layout.
  [[nodiscard]] const Layout& layout() const { return plan_.pattern().rows; }

  /// The redistributed form of A, or of any matrix with its pattern.
  [[nodiscard]] Matrix forward(const Matrix& A) const {
    const Matrix moved = A.communicator().collectively([&] { return Matrix(plan_.pattern()); });
    forward(A, moved);
    return moved;
  }

  /// Replaces the values of a matrix that `forward` returned.
  void forward(const Matrix& A, const Matrix& moved) const {
    guard_.require_same(A.pattern(), "Repartition");
    detail::require_made_by(plan_.pattern(), moved.pattern(), "Repartition");
    const auto local = A.communicator().collectively([&] { return plan_.local_values(moved.values()); });
    plan_.apply(A.values().data(), local, moved.values(), /*add=*/false);
  }

  /// Copies x, which has the old layout, to `moved`, which has the new one.
  void forward(const vector_type& x, const vector_type& moved) const {
    require_layouts(x, moved);
    forest_.reduce(x.data(), moved.data(), Replace{});
  }

  /// Copies `moved`, which has the new layout, to x, which has the old one.
  void backward(const vector_type& moved, const vector_type& x) const {
    require_layouts(x, moved);
    forest_.broadcast(moved.data(), x.data());
  }

 private:
  using Device = typename Matrix::device_type;
  using Index = typename Matrix::index_type;
  using Plan = detail::CooPlan<Device, Index, typename Matrix::offset_type>;
  using OldPattern = typename Matrix::pattern_type;

  Repartition(const OldPattern& old, const detail::RowRenumbering& renumbering)
      : old_layout_(old.rows),
        guard_(old),
        forest_(old.rows.communicator(), new_places(renumbering), old.context),
        plan_(plan_entries(old, renumbering)) {}

  static std::vector<Root> new_places(const detail::RowRenumbering& renumbering) {
    std::vector<Root> places;
    places.reserve(renumbering.rows.size());
    for (const GlobalIndex row : renumbering.rows) {
      const int owner = renumbering.layout.owner(row);
      places.push_back({owner, row - renumbering.layout.start(owner)});
    }
    return places;
  }

  /// The old entries are the triplets from which the new matrix is assembled.
  static Plan plan_entries(const OldPattern& old, const detail::RowRenumbering& renumbering) {
    const Array<GlobalIndex, Device> numbers(old.context.pooled(), "spargo::repartition::numbers", old.columns.size());
    upload(old.context, renumbering.rows.data(), numbers.slice(0, old.local_rows()));
    old.columns.exchange(numbers);
    const Array<int, Device> rows = entry_rows(old);
    return Plan(old.context, renumbering.layout, renumbering.layout, old.entries(),
                detail::Renumbered<int>{numbers.data(), rows.data()},
                detail::Renumbered<Index>{numbers.data(), old.indices.data()});
  }

  void require_layouts(const vector_type& x, const vector_type& moved) const {
    require_layout(x.layout(), old_layout_, "Repartition: the vector in the old order");
    require_layout(moved.layout(), layout(), "Repartition: the vector in the new order");
  }

  Layout old_layout_;
  detail::PatternGuard guard_;
  StarForest<Device> forest_;  ///< the old rows are leaves of the new ones
  Plan plan_;
};

}  // namespace spargo

#endif
