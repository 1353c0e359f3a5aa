#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/sparse/for_each_row.hpp>
#include <spargo/sparse/graph_ordering.hpp>
#include <type_traits>
#include <utility>

// A rank's own block of a matrix as two strict triangles and a diagonal, of small dense blocks that are stored by rows.

namespace spargo::detail {

inline constexpr int largest_split_block = 32;

/// Calls `work` with an integral constant: the size of a common block, so that its loops unroll, or else 0.
template <class Work>
void with_split_block(int size, const Work& work) {
  switch (size) {
    case 1: return work(std::integral_constant<int, 1>());
    case 3: return work(std::integral_constant<int, 3>());
    case 4: return work(std::integral_constant<int, 4>());
    case 5: return work(std::integral_constant<int, 5>());
    default: return work(std::integral_constant<int, 0>());
  }
}

/// Row r of block k of `blocks`.
template <class Scalar>
KOKKOS_FORCEINLINE_FUNCTION Scalar* block_row(Scalar* blocks, int size, int k, int r = 0) {
  return blocks + (std::int64_t{k} * size + r) * size;
}

/// The product of a row of a block and a vector whose elements are `stride` apart.
template <class Scalar>
KOKKOS_FORCEINLINE_FUNCTION Scalar row_times(const Scalar* row, int size, const Scalar* x, int stride = 1) {
  Scalar sum = row[0] * x[0];
  for (int c = 1; c < size; ++c) sum += row[c] * x[c * stride];
  return sum;
}

template <class Scalar>
struct TriangleArrays {
  Adjacency lists;
  Scalar* blocks;  ///< one for each edge
};

template <class Scalar>
struct SplitArrays {
  int block_size;
  TriangleArrays<Scalar> lower, upper;
  Scalar* diagonal;
  Renumbering to_old;  ///< gives the node of the matrix that it was taken from

  /// Row r of block (i, j), or null if that is not stored.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Scalar* find(int i, int j, int r) const {
    if (i == j) return block_row(diagonal, block_size, i, r);
    const TriangleArrays<Scalar> side = j < i ? lower : upper;
    const int edge = side.lists[i].find(j);
    return edge < 0 ? nullptr : block_row(side.blocks, block_size, edge, r);
  }
};

template <ScalarType Scalar, DeviceType Device>
struct SplitMatrix {
  /// `graph` has the numbers that `order` gave to the nodes. The values are left uninitialised.
  SplitMatrix(const Graph<Device>& graph, Ordering<Device> order, int size)
      : context(graph.context),
        block_size(size),
        ordering(std::move(order)),
        lower_graph(lower_part(graph)),
        upper_graph(upper_part(graph)),
        lower(context, "spargo::lower", lower_graph.edges() * size * size),
        upper(context, "spargo::upper", upper_graph.edges() * size * size),
        diagonal(context, "spargo::diagonal", std::int64_t{graph.nodes()} * size * size) {}

  [[nodiscard]] int nodes() const { return lower_graph.nodes(); }
  [[nodiscard]] int rows() const { return nodes() * block_size; }
  [[nodiscard]] std::int64_t entries() const { return lower.size() + diagonal.size() + upper.size(); }
  [[nodiscard]] SplitArrays<Scalar> arrays() const {
    return {block_size,
            {lower_graph.adjacency(), lower.data()},
            {upper_graph.adjacency(), upper.data()},
            diagonal.data(),
            ordering.to_old()};
  }

  Context<Device> context;
  int block_size;
  Ordering<Device> ordering;
  Graph<Device> lower_graph, upper_graph;
  Array<Scalar, Device> lower, upper, diagonal;
};

/// What is added to the magnitude of each diagonal entry, and what then multiplies the diagonal blocks.
struct DiagonalBoost {
  double of_itself = 0;
  double of_row = 0;     ///< times the 1-norm of the row, or 1 if that is zero
  double of_ghosts = 0;  ///< times the 1-norm of the couplings to other ranks
  double factor = 1;
};

/// Overwrites `split` with the rank's own block of A. Returns the first local row that is not finite.
template <class Matrix, class Scalar, class Device>
SPARGO_LAUNCHER Smallest<int> load_split(const Matrix& A, const SplitMatrix<Scalar, Device>& split,
                                         DiagonalBoost boost = {}) {
  using Real = RealOf<Scalar>;
  const SplitArrays<Scalar> to = split.arrays();
  const Renumbering to_new = split.ordering.to_new();
  const int owned = A.local_rows();
  fill(split.context, split.lower, Scalar(0));
  fill(split.context, split.diagonal, Scalar(0));
  fill(split.context, split.upper, Scalar(0));
  return for_each_row<Smallest<int>>(
      A, "spargo::split::load", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        const int size = to.block_size;
        const int node = to_new(size == 1 ? i : i / size);
        const int r = size == 1 ? 0 : i % size;
        double norm = 0;
        double ghost_norm = 0;
        Scalar* target = nullptr;
        for (int k = 0, first_column = -size; k < row.length; ++k) {
          const int j = row.column(k);
          norm += magnitude(row.values[k]);
          if (j >= owned) {
            ghost_norm += magnitude(row.values[k]);
            continue;
          }
          if (j < first_column || j >= first_column + size) {
            const int neighbour = size == 1 ? j : j / size;
            first_column = neighbour * size;
            target = to.find(node, to_new(neighbour), r);
          }
          target[j - first_column] += row.values[k];
        }
        Scalar* own = to.find(node, node, r);
        const double added =
            boost.of_itself * magnitude(own[r]) + boost.of_row * (norm > 0 ? norm : 1) + boost.of_ghosts * ghost_norm;
        if (added > 0) own[r] += phase(own[r]) * static_cast<Real>(added);
        for (int c = 0; c < size && boost.factor != 1; ++c) own[c] *= static_cast<Real>(boost.factor);
        return Kokkos::isfinite(norm) ? Smallest<int>{} : Smallest<int>{i};
      });
}

}  // namespace spargo::detail
