#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cmath>
#include <spargo/sparse/for_each_row.hpp>
#include <spargo/sparse/mesh_columns.hpp>

namespace spargo::detail {

/// Tells which entries of a row couple equal components.
struct SameComponent {
  IndexMap map;
  int block_size;

  KOKKOS_FORCEINLINE_FUNCTION bool operator()(int i, int j) const {
    if (block_size == 1) return true;
    return j < map.owned ? (j - i) % block_size == 0 : (map.global(j) - map.global(i)) % block_size == 0;
  }
};

/// Tells whether row j is on this rank and has an entry in column k.
template <class Matrix>
struct HasEntry {
  Rows<typename Matrix::scalar_type, typename Matrix::index_type, typename Matrix::offset_type> rows;
  int owned;

  KOKKOS_FORCEINLINE_FUNCTION bool operator()(int j, int k) const {
    if (j >= owned) return false;
    const auto row = rows[j];
    bool is_found = false;
    for (int e = 0; e < row.length; ++e) is_found |= row.column(e) == k;
    return is_found;
  }
};

/// The one or two couplings of a row that would put it on a line. A pull is an entry against the diagonal's sign.
struct LineCouplings {
  int neighbours[2] = {-1, -1};  ///< local columns, the stronger first; -1 for none
  double pulls[2] = {};
  double diagonal = 0;

  template <class Matrix>
  KOKKOS_FORCEINLINE_FUNCTION LineCouplings(int i, const RowOf<Matrix>& row, const SameComponent& is_same,
                                            const HasEntry<Matrix>& has_entry) {
    for (int k = 0; k < row.length; ++k) diagonal += row.column(k) == i ? Kokkos::real(row.values[k]) : 0;
    const double against = diagonal < 0 ? 1 : -1;
    diagonal *= -against;
    for (int k = 0; k < row.length; ++k) {
      const double pull = against * Kokkos::real(row.values[k]);
      if (pull <= pulls[0] || row.column(k) == i || !is_same(i, row.column(k))) continue;
      pulls[0] = pull;
      neighbours[0] = row.column(k);
    }
    // The second must balance most of the diagonal that is left, which at the end of a line none does. A flat element
    // also couples a node to others in the layer of the first, at up to half of its strength.
    const double rest = diagonal - pulls[0];
    const double least = Kokkos::max(rest / 2, pulls[0] / 16);
    for (int k = 0; k < row.length; ++k) {
      const int j = row.column(k);
      const double pull = against * Kokkos::real(row.values[k]);
      if (pull <= least || pull >= 1.5 * rest || pull <= pulls[1]) continue;
      if (j == i || j == neighbours[0] || !is_same(i, j) || (pull < 0.6 * pulls[0] && has_entry(neighbours[0], j)))
        continue;
      pulls[1] = pull;
      neighbours[1] = j;
    }
  }

  /// The part of the diagonal that the line does not account for.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION double across() const {
    return Kokkos::abs(diagonal - pulls[0] - pulls[1]);
  }
};

/// What some rows say about the lines of a matrix. The same on any number of ranks.
struct LineSample {
  double share = 0;       ///< of the coupled rows, those whose line accounts for nine tenths of the diagonal
  double anisotropy = 1;  ///< the geometric mean of the coupling along a line over that across it, or 1 if less

  /// Leaves room for the ends of the lines, where boundary conditions add to the diagonal.
  [[nodiscard]] bool shows_lines() const { return share >= 0.8; }
};

/// Reads a few hundred rows at most. Collective.
template <class Matrix>
SPARGO_LAUNCHER LineSample sample_lines(const Matrix& A, int block_size) {
  const GlobalIndex size = A.rows();
  const auto count = static_cast<int>(std::min(size, std::clamp<GlobalIndex>(size / 256, 64, 512)));
  const SameComponent is_same{A.halo().map(), block_size};
  const HasEntry<Matrix> unseen{rows_of(A), 0};  // looks at no other row, as that might be on another rank
  using Votes = Sums<double, 3>;                 // of whole numbers, which add up alike in any order
  const Votes tally = A.communicator().sum(reduce<Votes>(
      A.context(), "spargo::columns::sample", count, KOKKOS_LAMBDA(int k) {
        const auto global = static_cast<GlobalIndex>(hash64(k) % size);
        if (!is_same.map.owns(global)) return Votes{};
        const int i = is_same.map.local(global);
        const LineCouplings line(i, unseen.rows[i], is_same, unseen);
        if (line.pulls[0] <= 1e-3 * line.diagonal) return Votes{};
        const double ratio = Kokkos::clamp(line.pulls[0] / line.across(), 1.0, 1e6);
        // In a nearly incompressible solid each component has a line too, but along its own axis.
        const int mate = i % block_size > 0 ? i - 1 : i + 1;
        if (block_size > 1 && mate < is_same.map.owned) {
          const LineCouplings other(mate, unseen.rows[mate], is_same, unseen);
          const auto node = [&](int j) { return j < 0 ? -1 : is_same.map.global(j) / block_size; };
          const GlobalIndex next = node(other.neighbours[0]);
          if (next >= 0 && next != node(line.neighbours[0]) && next != node(line.neighbours[1]))
            return Votes{{1, 0, 0}};
        }
        return Votes{{1, 10 * line.across() <= line.diagonal ? 1.0 : 0.0, Kokkos::round(8 * Kokkos::log2(ratio))}};
      }));
  const double coupled = std::max(1.0, tally[0]);
  return {tally[1] / coupled, std::exp2(tally[2] / coupled / 8)};
}

/// The nodes that a node is most strongly coupled to, or -1.
struct alignas(8) Links {
  int to[2];

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION bool has(int node) const { return to[0] == node || to[1] == node; }
  /// Where a walk goes on that came from `previous`, which is -1 at its start.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int after(int previous) const { return to[0] == previous ? to[1] : to[0]; }
};

/// The links between this rank's nodes that both ends agree on, judged by the first unknown of each node.
template <class Matrix, class Device = typename Matrix::device_type>
SPARGO_LAUNCHER Array<Links, Device> mutual_links(const Matrix& A, int block_size) {
  const int n = A.row_layout().scaled(1, block_size).local_size();
  const Array<Links, Device> wishes(A.context().pooled(), "spargo::links", n);
  const Array<Links, Device> links(A.context().pooled(), "spargo::links", n);
  const SameComponent is_same{A.halo().map(), block_size};
  const HasEntry<Matrix> has_entry{rows_of(A), A.local_rows()};
  Links* wish = wishes.data();
  Links* link = links.data();
  for_each_row(
      A, "spargo::columns::couplings", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        if (i % block_size != 0) return;
        const LineCouplings line(i, row, is_same, has_entry);
        const auto node = [&](int j) { return j >= 0 && j < is_same.map.owned ? j / block_size : -1; };
        wish[i / block_size] = {{node(line.neighbours[0]), node(line.neighbours[1])}};
      });
  for_each(
      A.context(), "spargo::columns::agree", n, KOKKOS_LAMBDA(int node) {
        const auto agreed = [&](int other) { return other >= 0 && wish[other].has(node) ? other : -1; };
        link[node] = {{agreed(wish[node].to[0]), agreed(wish[node].to[1])}};
      });
  return links;
}

/// The chains of mutual links. The nodes of a closed chain, or of one longer than `tallest`, each stay alone.
template <class Matrix, class Device = typename Matrix::device_type>
SPARGO_LAUNCHER MeshColumns<Device> find_columns(const Matrix& A, int block_size,
                                                 int tallest = Layout::most_local_rows) {
  const Context<Device> context = A.context().pooled();
  const Array<Links, Device> links = mutual_links(A, block_size);
  const auto n = static_cast<int>(links.size());
  const Array<Place, Device> places(context, "spargo::places", n);
  const Array<int, Device> heights(context, "spargo::heights", n);
  const Links* link = links.data();
  Place* place = places.data();
  int* height = heights.data();
  for_each(
      context, "spargo::columns::alone", n, KOKKOS_LAMBDA(int node) {
        place[node] = {node, 0};
        height[node] = 1;
      });
  for_each(
      context, "spargo::columns::walk", n,
      KOKKOS_LAMBDA(int end) {
        if (!link[end].has(-1)) return;
        const auto advance = [&](int& previous, int& node) {
          const int next = link[node].after(previous);
          previous = node;
          node = next;
        };
        int length = 0;
        int last = -1;
        for (int node = end; node >= 0 && length <= tallest; ++length) advance(last, node);
        if (length > tallest || last <= end) return;  // the end with the lower number leads
        for (int layer = 0, previous = -1, node = end; node >= 0; ++layer, advance(previous, node)) {
          place[node] = {end, layer};
          height[node] = layer == 0 ? length : 0;
        }
      },
      4);
  return list_columns(context, block_size, places, heights);
}

}  // namespace spargo::detail
