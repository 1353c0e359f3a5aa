#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/sparse/coo_plan.hpp>
#include <spargo/sparse/for_each_row.hpp>
#include <utility>
#include <vector>

// Between the pattern of a system's unknowns and that of its nodes. A matrix has whole blocks if all rows of a node
// list the same nodes in the same order, each with all its unknowns. Entry (r, c) of a node's k-th block is then entry
// k * size + c of its row r, so block algorithms can read compressed rows in place.

namespace spargo::detail {

/// The halo with `size` consecutive indices for each index of `nodes`. Collective.
template <class Device>
Halo<Device> expand_halo(const Context<Device>& context, const Halo<Device>& nodes, int size) {
  if (!nodes.communicates()) return Halo<Device>(nodes.layout().scaled(size));
  std::vector<GlobalIndex> ghosts;
  for (const GlobalIndex node : nodes.ghosts()) {
    for (int c = 0; c < size; ++c) ghosts.push_back(node * size + c);
  }
  return {nodes.layout().scaled(size), std::move(ghosts), context};
}

struct BlockShape {
  int rows = 1;
  int columns = 1;
  bool is_diagonal = false;  ///< whether only the diagonal of a square block is stored

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int per_row() const { return is_diagonal ? 1 : columns; }
};

/// The pattern with a block for each entry of `nodes`. Collective.
template <class Index, class Offset, class Device, class NodeIndex, class NodeOffset>
SPARGO_LAUNCHER Pattern<Device, Index, Offset> expand_pattern(const Pattern<Device, NodeIndex, NodeOffset>& nodes,
                                                              BlockShape shape) {
  const Context<Device> context = nodes.context.pooled();
  const Layout rows = nodes.rows.scaled(shape.rows);
  const std::int64_t entries = nodes.entries() * shape.rows * shape.per_row();
  require_offsets_hold<Offset>(entries);
  const int n = rows.local_size();
  const Pattern<Device, Index, Offset> pattern{context,
                                               rows,
                                               expand_halo(context, nodes.columns, shape.columns),
                                               filled<Offset>(context, "spargo::offsets", n + 1, 0),
                                               {context, "spargo::columns", entries},
                                               nodes.longest_row * shape.per_row()};
  const NodeOffset* node_offset = nodes.offsets.data();
  const NodeIndex* neighbour = nodes.indices.data();
  Offset* offset = pattern.offsets.data();
  Index* column = pattern.indices.data();
  for_each_list(
      context, "spargo::blocks::expand", n, KOKKOS_LAMBDA(int i, int lane) {
        const int r = i % shape.rows;
        const int width = shape.per_row();
        const auto first = static_cast<std::int64_t>(node_offset[i / shape.rows]);
        const auto count = static_cast<int>(node_offset[i / shape.rows + 1] - first);
        Index* row = column + (first * shape.rows + std::int64_t{r} * count) * width;
        if (lane == 0) offset[i + 1] = static_cast<Offset>(row - column + count * width);
        for (int k = lane; k < count; k += list_lanes<Device>) {
          for (int c = 0; c < width; ++c)
            row[k * width + c] = static_cast<Index>(neighbour[first + k]) * shape.columns + (shape.is_diagonal ? r : c);
        }
      });
  return pattern;
}

/// Collective.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER bool has_whole_blocks(const Pattern<Device, Index, Offset>& pattern, int size) {
  const std::vector<GlobalIndex> ghosts = pattern.columns.ghosts();
  bool is_whole = ghosts.size() % size == 0;
  for (std::size_t g = 0; g < ghosts.size(); ++g)
    is_whole = is_whole && ghosts[g] == ghosts[g - g % size] / size * size + static_cast<int>(g % size);

  constexpr int lanes = list_lanes<Device>;
  const Offset* offset = pattern.offsets.data();
  const Index* column = pattern.indices.data();
  const auto faults = reduce<Largest<int>>(
      pattern.context, "spargo::blocks::check", std::int64_t{pattern.local_rows() / size} * lanes,
      KOKKOS_LAMBDA(std::int64_t thread) {
        const Offset* start = offset + thread / lanes * size;
        const auto length = static_cast<int>(start[1] - start[0]);
        int fault = length % size;
        for (int r = 1; r < size; ++r) fault |= static_cast<int>(start[r + 1] - start[r]) ^ length;
        if (fault != 0) return Largest<int>{1};
        const Index* row = column + start[0];
        for (int k = static_cast<int>(thread % lanes) * size; k < length; k += lanes * size) {
          const auto first = static_cast<int>(row[k]);
          fault |= first % size;
          for (int c = 1; c < size; ++c) fault |= static_cast<int>(row[k + c]) ^ (first + c);
        }
        const Index* below = row + length;
        for (auto k = static_cast<int>(thread % lanes); k < length * (size - 1); k += lanes)
          fault |= static_cast<int>(row[k] ^ below[k]);
        return Largest<int>{fault != 0 ? 1 : 0};
      },
      pattern.typical_row());
  return !pattern.rows.communicator().any(!is_whole || faults.value > 0);
}

/// The nodes of a pattern that has whole blocks. Collective.
template <class NodeIndex, class NodeOffset, class Device, class Index, class Offset>
SPARGO_LAUNCHER Pattern<Device, NodeIndex, NodeOffset> sample_blocks(const Pattern<Device, Index, Offset>& pattern,
                                                                     int size) {
  const Context<Device> context = pattern.context.pooled();
  const Layout columns = pattern.columns.layout().scaled(1, size);
  std::vector<GlobalIndex> ghosts = pattern.columns.ghosts();
  for (GlobalIndex& ghost : ghosts) ghost /= size;
  const int n = pattern.local_rows() / size;
  const Pattern<Device, NodeIndex, NodeOffset> nodes{
      context,
      pattern.rows.scaled(1, size),
      pattern.columns.communicates() ? Halo<Device>(columns, std::move(ghosts), context) : Halo<Device>(columns),
      filled<NodeOffset>(context, "spargo::offsets", n + 1, 0),
      {context, "spargo::columns", pattern.entries() / size / size},
      pattern.longest_row / size};
  const Offset* offset = pattern.offsets.data();
  const Index* column = pattern.indices.data();
  NodeOffset* node_offset = nodes.offsets.data();
  NodeIndex* neighbour = nodes.indices.data();
  for_each_list(
      context, "spargo::blocks::sample", n, KOKKOS_LAMBDA(int node, int lane) {
        const Offset start = offset[node * size];
        const auto first = static_cast<NodeOffset>(start / size / size);
        const auto count = static_cast<int>(offset[node * size + 1] - start) / size;
        if (lane == 0) node_offset[node + 1] = first + count;
        for (int k = lane; k < count; k += list_lanes<Device>)
          neighbour[first + k] = static_cast<int>(column[start + k * size]) / size;
      });
  return nodes;
}

/// The nodes of any pattern, with sorted rows. Collective.
template <class NodeIndex, class NodeOffset, class Device, class Index, class Offset>
SPARGO_LAUNCHER Pattern<Device, NodeIndex, NodeOffset> gather_blocks(const Pattern<Device, Index, Offset>& pattern,
                                                                     int size) {
  const Array<int, Device> rows = entry_rows(pattern);
  const int* row = rows.data();
  const Index* column = pattern.indices.data();
  const GlobalIndex first = pattern.rows.first();
  const IndexMap map = pattern.columns.map();
  return CooPlan<Device, NodeIndex, NodeOffset>(
             pattern.context.pooled(), pattern.rows.scaled(1, size), pattern.columns.layout().scaled(1, size),
             pattern.entries(), KOKKOS_LAMBDA(std::int64_t k) { return (first + row[k]) / size; },
             KOKKOS_LAMBDA(std::int64_t k) { return map.global(static_cast<int>(column[k])) / size; })
      .pattern();
}

/// A with zeros in the rest of its blocks, which `nodes` lists in sorted rows. Collective.
template <class Matrix, class Device, class NodeIndex, class NodeOffset>
SPARGO_LAUNCHER Matrix pad_blocks(const Matrix& A, const Pattern<Device, NodeIndex, NodeOffset>& nodes, int size) {
  using Scalar = typename Matrix::scalar_type;
  using Index = typename Matrix::index_type;
  using Offset = typename Matrix::offset_type;
  const Matrix padded(expand_pattern<Index, Offset>(nodes, {size, size}));
  fill(A.context(), padded.values(), Scalar(0));
  const auto rows = rows_of(padded);
  const IndexMap from = A.halo().map();
  const IndexMap to = padded.halo().map();
  Scalar* value = padded.values().data();
  for_each_row(
      A, "spargo::blocks::pad", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        const RowOf<Matrix> whole = rows[i];
        for (int k = 0; k < row.length; ++k) {
          const auto column = static_cast<Index>(to.local(from.global(row.column(k))));
          value[whole.start + lower_bound(whole.columns, whole.length, column)] += row.values[k];
        }
      });
  return padded;
}

/// The blocks of `size` by `size` in which a pattern has entries.
template <DeviceType Device, IndexType NodeIndex, IndexType NodeOffset>
class BlockPattern {
 public:
  /// Collective.
  template <class Index, class Offset>
  BlockPattern(const Pattern<Device, Index, Offset>& pattern, int size)
      : size_(size),
        is_whole_(has_whole_blocks(pattern, size)),
        nodes_(is_whole_ ? sample_blocks<NodeIndex, NodeOffset>(pattern, size)
                         : gather_blocks<NodeIndex, NodeOffset>(pattern, size)) {}

  [[nodiscard]] int size() const { return size_; }
  /// One entry for each block.
  [[nodiscard]] const Pattern<Device, NodeIndex, NodeOffset>& nodes() const { return nodes_; }

  /// A matrix of this pattern with whole blocks: itself, or else a padded copy. Collective.
  template <CrsMatrixType Matrix>
  [[nodiscard]] Matrix whole(const Matrix& A) const {
    return is_whole_ ? A : pad_blocks(A, nodes_, size_);
  }

 private:
  int size_;
  bool is_whole_;
  Pattern<Device, NodeIndex, NodeOffset> nodes_;
};

template <class Matrix>
using BlockPatternOf =
    BlockPattern<typename Matrix::device_type, typename Matrix::index_type, typename Matrix::offset_type>;

}  // namespace spargo::detail
