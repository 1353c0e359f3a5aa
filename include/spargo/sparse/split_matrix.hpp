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

/// Adds a row of A to a `SplitMatrix` that has room for its entries.
template <int Block, class Scalar>
struct LoadRow {
  SplitArrays<Scalar> to;
  Renumbering to_new;
  int owned;
  DiagonalBoost boost;

  template <class Index>
  KOKKOS_FORCEINLINE_FUNCTION Smallest<int> operator()(int i, const Row<Scalar, Index>& row) const {
    const int size = Block > 0 ? Block : to.block_size;
    const int node = to_new(i / size);
    const int r = i % size;
    const NodeList lower = to.lower.lists[node];
    const NodeList upper = to.upper.lists[node];
    Scalar* own = block_row(to.diagonal, size, node, r);
    double norm = 0;
    double ghost_norm = 0;
    for (int k = 0; k < row.length;) {
      if (row.column(k) >= owned) {
        ghost_norm += magnitude(row.values[k++]);
        continue;
      }
      const int old_neighbour = row.column(k) / size;
      const int neighbour = to_new(old_neighbour);
      Scalar* target = own;
      if (neighbour < node) target = block_row(to.lower.blocks, size, lower.start + lower.count_below(neighbour), r);
      if (neighbour > node) target = block_row(to.upper.blocks, size, upper.start + upper.count_below(neighbour), r);
      for (int c = row.column(k) % size; c >= 0 && c < size;) {  // the entries that follow in the same block
        norm += magnitude(row.values[k]);
        target[c] += row.values[k++];
        c = k < row.length ? row.column(k) - old_neighbour * size : -1;
      }
    }
    norm += ghost_norm;

    using Real = RealOf<Scalar>;
    const double added =
        boost.of_itself * magnitude(own[r]) + boost.of_row * (norm > 0 ? norm : 1) + boost.of_ghosts * ghost_norm;
    if (added > 0) own[r] += phase(own[r]) * static_cast<Real>(added);
    for (int c = 0; c < size && boost.factor != 1; ++c) own[c] *= static_cast<Real>(boost.factor);
    return Kokkos::isfinite(norm) ? Smallest<int>{} : Smallest<int>{i};
  }
};

/// Overwrites `split` with the rank's own block of A. Returns the first local row that is not finite.
template <class Matrix, class Scalar, class Device>
Smallest<int> load_split(const Matrix& A, const SplitMatrix<Scalar, Device>& split, DiagonalBoost boost = {}) {
  fill(split.context, split.lower, Scalar(0));
  fill(split.context, split.diagonal, Scalar(0));
  fill(split.context, split.upper, Scalar(0));
  const auto load = [&](auto block) {
    const LoadRow<decltype(block)::value, Scalar> kernel{split.arrays(), split.ordering.to_new(), A.local_rows(),
                                                         boost};
    return for_each_row<Smallest<int>>(A, "spargo::split::load", kernel);
  };
  return split.block_size == 1 ? load(std::integral_constant<int, 1>()) : load(std::integral_constant<int, 0>());
}

}  // namespace spargo::detail
