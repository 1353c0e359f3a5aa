#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/dense/structured_grid.hpp>
#include <spargo/sparse/crs_matrix.hpp>

#include "../high_order/space.hpp"

namespace solid {

using high_order::Cell;
using high_order::digits;
using high_order::Mesh;
using high_order::Point;
using spargo::GlobalIndex;
using Matrix = spargo::CrsMatrix<double>;
using Vector = spargo::Vector<double>;

/// Where the nodes of one degree are, for kernels. Those on the clamps have no unknowns, and are left out of the grid.
template <int Degree>
struct NodeMap {
  Mesh whole;  ///< of all ranks
  spargo::GridMap grid;
  int first_plane;  ///< of the grid: 1, or 0 if it does have the clamps
  high_order::Basis<Degree, double> basis{};

  /// The first of the three unknowns of a node of a cell, or -1.
  [[nodiscard]] KOKKOS_FUNCTION GlobalIndex unknown(const Cell& cell, const Cell& node) const {
    return grid.index(Degree * cell[0] + node[0], Degree * cell[1] + node[1], Degree * cell[2] + node[2] - first_plane);
  }

  /// A cell of a point of the grid, and which of its nodes that is.
  [[nodiscard]] KOKKOS_FUNCTION Kokkos::pair<Cell, Cell> locate(spargo::GridPoint point) const {
    point[2] += first_plane;
    Kokkos::pair<Cell, Cell> found;
    for (int a = 0; a < 3; ++a) {
      found.first[a] = Kokkos::min(point[a] / Degree, whole.size - 1);
      found.second[a] = point[a] - Degree * found.first[a];
    }
    return found;
  }

  /// The position of a point of the grid.
  KOKKOS_FUNCTION Point operator()(int i, int j, int k) const {
    const auto [cell, node] = locate({i, j, k});
    const int element = (cell[2] * whole.size + cell[1]) * whole.size + cell[0];
    return whole.map(element, {basis.nodes[node[0]], basis.nodes[node[1]], basis.nodes[node[2]]}).x;
  }
};

template <int Degree>
struct Nodes {
  spargo::StructuredGrid<> grid;
  NodeMap<Degree> map;

  Nodes(int size, const spargo::Communicator& ranks, const spargo::Context<>& context, bool has_clamps = false)
      : grid({Degree * size + 1, Degree * size + 1, Degree * size + (has_clamps ? 1 : -1)},
             {.unknowns = 3, .ranks = {1, 1, ranks.size()}}, ranks, context),
        map{Mesh(size, {}), grid.map(), has_clamps ? 0 : 1} {}
};

/// The unknowns of the elements of `mesh`: in batches of `Lanes` elements with the element fastest, and then the
/// node or the component.
template <int Lanes, int Degree>
spargo::Array<GlobalIndex> element_unknowns(const Mesh& mesh, const Nodes<Degree>& nodes,
                                            bool is_node_by_node = false) {
  constexpr int count = (Degree + 1) * (Degree + 1) * (Degree + 1);
  constexpr int items = 3 * count;
  const spargo::Context<>& context = nodes.grid.context();
  const spargo::Array<GlobalIndex> list(context, "unknowns",
                                        std::int64_t{items} * Lanes * spargo::divide_up(mesh.elements(), Lanes));
  const NodeMap<Degree> map = nodes.map;
  GlobalIndex* unknown = list.data();
  spargo::for_each(
      context, "solid::unknowns", list.size(), KOKKOS_LAMBDA(std::int64_t k) {
        const auto slot = high_order::Slot<items, Lanes>::at(k);
        const int node = is_node_by_node ? slot.item / 3 : slot.item % count;
        const int component = is_node_by_node ? slot.item % 3 : slot.item / count;
        const GlobalIndex first = map.unknown(mesh.cell(slot.element), digits(node, Degree + 1));
        unknown[k] = first < 0 || slot.element >= mesh.elements() ? -1 : first + component;
      });
  return list;
}

template <int Degree>
Vector coordinates(const Nodes<Degree>& nodes) {
  const Vector result(nodes.grid.layout(), nodes.grid.context());
  const spargo::GridView<double> x = nodes.grid.view(result);
  const NodeMap<Degree> map = nodes.map;
  for_each_point(
      nodes.grid, "solid::coordinates", KOKKOS_LAMBDA(int i, int j, int k) {
        for (int c = 0; c < 3; ++c) x(i, j, k, c) = map(i, j, k)[c];
      });
  return result;
}

/// A row of the matrix that evaluates functions of one degree at the nodes of another.
template <int From, int To>
struct InterpolationRow {
  NodeMap<From> from;
  NodeMap<To> to;
  high_order::Embedding<From, To, double> table{};

  /// Returns the length of the row, and writes it unless `columns` is null.
  KOKKOS_FUNCTION int operator()(int row, int* columns, double* values) const {
    const auto [cell, at] = to.locate(to.grid.owned.point(row / 3));
    int length = 0;
    for (int j = 0; j < (From + 1) * (From + 1) * (From + 1); ++j) {
      const Cell node = digits(j, From + 1);
      const double weight =
          table.weights[at[0]][node[0]] * table.weights[at[1]][node[1]] * table.weights[at[2]][node[2]];
      const GlobalIndex first = weight == 0 ? -1 : from.unknown(cell, node);
      if (first >= 0 && columns != nullptr)
        columns[length] = static_cast<int>(first + row % 3), values[length] = weight;
      length += first >= 0 ? 1 : 0;
    }
    return length;
  }
};

template <int From, int To>
Matrix interpolation(const Nodes<From>& from, const Nodes<To>& to) {
  const spargo::Context<>& context = to.grid.context();
  const InterpolationRow<From, To> row{from.map, to.map};
  const int rows = to.grid.layout().local_size();
  const spargo::Array<int> offsets(context, "offsets", rows + 1);
  int* offset = offsets.data();
  spargo::for_each(
      context, "solid::row_lengths", rows, KOKKOS_LAMBDA(int i) { offset[i] = row(i, nullptr, nullptr); }, 64);
  const spargo::Array<int> columns(context, "columns", lengths_to_offsets(context, offsets).total);
  const spargo::Array<double> values(context, "weights", columns.size());
  int* column = columns.data();
  double* value = values.data();
  spargo::for_each(
      context, "solid::interpolation", rows, KOKKOS_LAMBDA(int i) { row(i, column + offset[i], value + offset[i]); },
      64);
  return {to.grid.layout(), from.grid.layout(), offsets, columns, values, context};
}

}  // namespace solid
