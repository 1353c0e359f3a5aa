#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/core/hash.hpp>
#include <spargo/sparse/row_summary.hpp>

namespace spargo::detail {

/// The weight of an edge as a fraction of its row's norm. As an integer it adds up exactly in any order, and its low
/// bits hash the neighbour's global index, so that ties break the same way on any number of ranks.
using EdgeWeight = std::uint32_t;

KOKKOS_FORCEINLINE_FUNCTION EdgeWeight edge_weight(double fraction, GlobalIndex neighbour) {
  const auto coarse = static_cast<std::uint32_t>(static_cast<int>(fraction * 0x1p16 + 0.37));
  return (coarse << 8) + (hash32(static_cast<std::uint32_t>(neighbour)) >> 24) + 1;
}

/// The strong neighbours of each row, for kernels.
template <DeviceType Device>
struct StrongEdges {
  int rows;
  int width;
  int* neighbours;
  EdgeWeight* weights;
  EdgeWeight* anchors;  ///< what ties the row to zero: its row sum, and its edges to isolated rows
  std::uint8_t* degrees;
  bool* is_follower;  ///< whether its edges are strong for it, but not for the neighbours

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION std::int64_t at(int i, int k) const {
    return ell_position<Device>(rows, width, i, k);
  }

  /// Visits the positions of row i's first `count` edges, the last maybe several times so that loads can go in batches.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void for_each_edge(int i, int count, const Visit& visit) const {
    for (int first = 0; first < count; first += load_batch<Device>) {
      SPARGO_UNROLL
      for (int k = 0; k < load_batch<Device>; ++k) visit(at(i, k == 0 ? first : Kokkos::min(first + k, count - 1)));
    }
  }
};

template <DeviceType Device>
struct StrongGraph {
  /// A row keeps no more; it bounds memory and work, whatever the matrix.
  static constexpr int most_neighbours = 32;

  template <class Pattern>
  explicit StrongGraph(const Pattern& pattern)
      : context(pattern.context),
        halo(pattern.columns),
        width(static_cast<int>(std::clamp<std::int64_t>(pattern.longest_row, 1, most_neighbours))),
        neighbours(context, "spargo::strong::neighbours", std::int64_t{width} * halo.owned()),
        weights(context, "spargo::strong::weights", neighbours.size()),
        anchors(context, "spargo::strong::anchors", halo.owned()),
        degrees(context, "spargo::strong::degrees", halo.owned()),
        is_follower(context, "spargo::strong::followers", halo.owned()) {}

  [[nodiscard]] StrongEdges<Device> edges() const {
    return {halo.owned(), width, neighbours.data(), weights.data(), anchors.data(), degrees.data(), is_follower.data()};
  }

  Context<Device> context;
  Halo<Device> halo;
  int width;
  Array<int, Device> neighbours;
  Array<EdgeWeight, Device> weights;
  Array<EdgeWeight, Device> anchors;
  Array<std::uint8_t, Device> degrees;
  Array<bool, Device> is_follower;
};

template <class Matrix, class Device = typename Matrix::device_type>
struct FindStrongEdges {
  using Scalar = typename Matrix::scalar_type;
  StrongEdges<Device> edges;
  IndexMap map;
  const Scalar* l1_diagonal;
  const RealOf<Scalar>* coupling;
  double threshold;
  bool is_one_sided;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(int i, const RowOf<Matrix>& row) const {
    int degree = 0;
    bool is_follower = false;
    if (coupling[i] > 0 && !is_isolated(coupling[i])) {
      degree = keep_strong(i, row, is_one_sided);
      is_follower = degree == 0 && !is_one_sided;
      if (is_follower) degree = keep_strong(i, row, true);
    }
    edges.degrees[i] = static_cast<std::uint8_t>(degree);
    edges.is_follower[i] = is_follower;
  }

  KOKKOS_FORCEINLINE_FUNCTION static bool is_isolated(double value) {
    return value > Kokkos::Experimental::finite_max_v<double>;
  }

  KOKKOS_FORCEINLINE_FUNCTION int keep_strong(int i, const RowOf<Matrix>& row, bool one_sided) const {
    const double own = coupling[i];
    const double sign = Kokkos::real(l1_diagonal[i]) < 0 ? 1 : -1;
    const double per_norm = 1 / magnitude(l1_diagonal[i]);
    double anchor = 0;
    int degree = 0;
    // Edges are listed in global order, so that a row with too many loses the same ones on any number of ranks.
    const bool has_ghosts = row.column(row.length - 1) >= map.owned;
    for (int pass = has_ghosts ? 0 : 1; pass < 2; ++pass) {
      anchor = 0;
      for (int first = 0; first < row.length; first += 32) {
        std::uint32_t strong = 0;  // a mask, because a branch on strength cannot be predicted
        for (int k = first; k < Kokkos::min(first + 32, row.length); ++k) {
          const double pull = sign * Kokkos::real(row.values[k]);
          const double other = coupling[row.column(k)];
          const double against = (one_sided && !is_isolated(other)) || own > other ? own : other;
          strong |= std::uint32_t{pull >= threshold * against} << (k - first);
          anchor -= is_isolated(other) ? 0 : pull;
        }
        for (; strong != 0 && degree < edges.width; strong &= strong - 1) {
          const int k = first + Kokkos::Experimental::countr_zero_builtin(strong);
          const GlobalIndex j = map.global(row.column(k));
          if (row.column(k) == i || (has_ghosts && (j < map.first) != (pass == 0))) continue;
          edges.neighbours[edges.at(i, degree)] = row.column(k);
          edges.weights[edges.at(i, degree++)] = edge_weight(sign * Kokkos::real(row.values[k]) * per_norm, j);
        }
      }
    }
    edges.anchors[i] = anchor > 0 ? edge_weight(anchor * per_norm, 0) & ~0xffU : 0;
    return degree;
  }
};

/// The edge (i, j) is strong if -a_ij >= threshold * max(m_i, m_j), where m_i is the largest -a_ik of row i. If that
/// leaves a row without edges, or if `one_sided`, m_j is left out. Isolated rows have no edges either way. Collective.
template <class Matrix, class Device = typename Matrix::device_type>
StrongGraph<Device> strong_graph(const Matrix& A, const RowSummary<typename Matrix::scalar_type, Device>& summary,
                                 double threshold, bool one_sided) {
  const Region region("spargo::amg::strength");
  const StrongGraph<Device> graph(A.pattern());
  A.halo().exchange(summary.coupling);
  const double just_below = threshold * (1 - 1e-6);  // so that rounding does not decide exact ties
  for_each_row(A, "spargo::strength",
               FindStrongEdges<Matrix>{graph.edges(), A.halo().map(), summary.l1_diagonal.data(),
                                       summary.coupling.data(), just_below, one_sided});
  return graph;
}

}  // namespace spargo::detail
