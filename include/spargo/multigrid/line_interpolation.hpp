#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/sparse/find_columns.hpp>
#include <spargo/sparse/row_summary.hpp>
#include <spargo/sparse/sliced_product.hpp>

// Operator-dependent interpolation along columns, after Tuminaro, Perego, Tezaur, Salinger and Price (2016): each row
// is collapsed to a three-point stencil, and the weights solve those equations between the layers that are kept.

namespace spargo::detail {

/// The layers that a column keeps: the middles of equal pieces of about `rate` nodes.
struct KeptLayers {
  int height;
  int count;

  KOKKOS_FORCEINLINE_FUNCTION KeptLayers(int column_height, int rate)
      : height(column_height), count(Kokkos::max(1, (height + (rate - 1) / 2) / rate)) {}

  KOKKOS_FORCEINLINE_FUNCTION int operator[](int k) const {
    return static_cast<int>((2 * std::int64_t{k} + 1) * height / (2 * std::int64_t{count}));
  }
};

/// The equation u = below u_below + above u_above. Solving turns it into the weights of the kept layers on each side.
struct LineStencil {
  double below;
  double above;
};

/// The equation of a row for functions that do not vary within a layer. Every pull counts as one along the column, in
/// the proportion of the two that are. That is exact for flat elements, and needs no layers of other columns.
template <class Matrix>
struct CollapseRow {
  ColumnLists columns;
  SameComponent is_same;
  const typename Matrix::scalar_type* l1_diagonal;
  const RealOf<typename Matrix::scalar_type>* coupling;
  LineStencil* stencils;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(int i, const RowOf<Matrix>& row) const {
    const Place place = columns.places[i / columns.block_size];
    const int row_below = columns.first_row(place.column, place.layer - 1) + i % columns.block_size;
    const int row_above = columns.first_row(place.column, place.layer + 1) + i % columns.block_size;
    const bool is_end = row_below < 0 || row_above < 0;
    const double against = Kokkos::real(l1_diagonal[i]) < 0 ? 1 : -1;
    double below = 0;
    double above = 0;
    double pulls = 0;
    double row_sum = 0;
    double other_components = 0;
    for (int k = 0; k < row.length; ++k) {
      const int j = row.column(k);
      const double pull = against * Kokkos::real(row.values[k]);
      if (!is_same(i, j)) {
        other_components += pull;
      } else if (!is_end || j == i || j == row_below || j == row_above || Kokkos::isfinite(coupling[j])) {
        below += j == row_below ? pull : 0;
        above += j == row_above ? pull : 0;
        pulls += pull > 0 ? pull : 0;
        row_sum -= pull;
      }  // else a Dirichlet row beyond the end, which stands for 0
    }
    below = Kokkos::max(below, 0.0);
    above = Kokkos::max(above, 0.0);
    if (below + above < pulls / 16) {  // in a brick that is not flat, only the diagonal neighbours pull
      below = row_below >= 0 ? 1 : 0;
      above = row_above >= 0 ? 1 : 0;
    }
    const double anchor = Kokkos::max(row_sum - Kokkos::abs(other_components), 0.0);
    const double share = below + above > 0 ? pulls / (pulls + anchor) / (below + above) : 0;
    stencils[i] = {share * below, share * above};
  }
};

/// Solves the stencils of one component of one column, and says which coarse row lies below each row.
struct InterpolateLine {
  ColumnLists fine;
  const int* coarse_offsets;
  int rate;
  LineStencil* stencils;
  int* coarse_below;

  KOKKOS_FUNCTION void operator()(int line) const {
    const int column = line / fine.block_size;
    const int component = line % fine.block_size;
    const KeptLayers kept(fine.height(column), rate);
    const auto row = [&](int layer) { return fine.first_row(column, layer) + component; };
    for (int k = -1; k < kept.count; ++k) {
      const int first = k < 0 ? 0 : kept[k];
      const int end = k + 1 < kept.count ? kept[k + 1] : kept.height;
      // Eliminating upwards leaves u = below u_first + above u_above.
      LineStencil previous{0, 0};
      for (int layer = first; layer < end; ++layer) {
        LineStencil& u = stencils[row(layer)];
        const double pivot = 1 - u.below * previous.above;
        const double inverse = pivot > 0 ? 1 / pivot : 0;
        u = k >= 0 && layer == first ? LineStencil{1, 0}
                                     : LineStencil{u.below * previous.below * inverse, u.above * inverse};
        previous = u;
      }
      LineStencil next{0, k + 1 < kept.count ? 1.0 : 0.0};
      for (int layer = end - 1; layer >= first; --layer) {
        LineStencil& u = stencils[row(layer)];
        next = u = {u.below + u.above * next.below, u.above * next.above};
        coarse_below[row(layer)] = (coarse_offsets[column] + k) * fine.block_size + component;
      }
    }
  }
};

/// The columns of the kept layers, with the nodes of each numbered together.
template <class Device>
SPARGO_LAUNCHER MeshColumns<Device> kept_columns(const MeshColumns<Device>& fine, int rate) {
  const Context<Device>& context = fine.context;
  const Array<int, Device> offsets(context, "spargo::offsets", fine.offsets.size());
  const ColumnLists from = fine.lists();
  int* offset = offsets.data();
  for_each(
      context, "spargo::semicoarsening::count", fine.count(),
      KOKKOS_LAMBDA(int column) { offset[column] = KeptLayers(from.height(column), rate).count; });
  const Lengths nodes = lengths_to_offsets(context, offsets);
  const MeshColumns<Device> coarse{context,
                                   fine.block_size,
                                   static_cast<int>(nodes.longest),
                                   offsets,
                                   {context, "spargo::nodes", nodes.total},
                                   {context, "spargo::places", nodes.total}};
  const ColumnLists to = coarse.lists();
  for_each(
      context, "spargo::semicoarsening::list", fine.count(), KOKKOS_LAMBDA(int column) {
        for (int node = offset[column]; node < offset[column + 1]; ++node) {
          to.nodes[node] = node;
          to.places[node] = {column, node - offset[column]};
        }
      });
  return coarse;
}

/// Rounds weights to `Fixed16` numbers in such a way that their sum is rounded only once.
KOKKOS_FORCEINLINE_FUNCTION LineStencil rounded(LineStencil weights) {
  const auto round = [](double value) { return Kokkos::nearbyint(value / fixed16_unit) * fixed16_unit; };
  return {round(weights.below), round(weights.below + weights.above) - round(weights.below)};
}

/// The prolongator from `kept_columns(fine, rate)`. Each component is interpolated from itself. Its values are
/// `Fixed16` numbers and its rows sum to at most 1. Collective.
template <class Transfer, class Matrix, class Device>
SPARGO_LAUNCHER Transfer line_prolongator(const Matrix& A,
                                          const RowSummary<typename Matrix::scalar_type, Device>& summary,
                                          const MeshColumns<Device>& fine, const MeshColumns<Device>& coarse,
                                          int rate) {
  using Offset = typename Transfer::offset_type;
  using Weight = typename Transfer::scalar_type;
  const Context<Device>& context = fine.context;
  const int n = A.local_rows();
  const int size = fine.block_size;
  const Array<LineStencil, Device> stencils(context, "spargo::stencils", n);
  const Array<int, Device> coarse_rows(context, "spargo::coarse_rows", n);
  LineStencil* stencil = stencils.data();
  int* coarse_below = coarse_rows.data();
  A.halo().exchange(summary.coupling);
  for_each_row(A, "spargo::semicoarsening::collapse",
               CollapseRow<Matrix>{
                   fine.lists(), {A.halo().map(), size}, summary.l1_diagonal.data(), summary.coupling.data(), stencil});
  for_each(context, "spargo::semicoarsening::interpolate", fine.count() * size,
           InterpolateLine{fine.lists(), coarse.offsets.data(), rate, stencil, coarse_below}, 8 * fine.tallest + 1);

  const Array<Offset, Device> offsets(context, "spargo::offsets", n + 1);
  Offset* offset = offsets.data();
  for_each(
      context, "spargo::semicoarsening::lengths", n, KOKKOS_LAMBDA(int i) {
        const LineStencil weights = rounded(stencil[i]);
        offset[i] = (weights.below > 0 ? 1 : 0) + (weights.above > 0 ? 1 : 0);
      });
  const Lengths lengths = lengths_to_offsets(context, offsets);
  const Halo<Device> halo(Layout::from_local_size(A.communicator(), coarse.nodes.size() * size));
  const Transfer P(
      {context, A.row_layout(), halo, offsets, {context, "spargo::columns", lengths.total}, lengths.longest});
  typename Transfer::index_type* column = P.indices().data();
  Weight* value = P.values().data();
  for_each(
      context, "spargo::semicoarsening::compress", n, KOKKOS_LAMBDA(int i) {
        Offset position = offset[i];
        const auto append = [&](int j, double weight) {
          if (weight <= 0) return;
          column[position] = j;
          value[position++] = static_cast<RealOf<Weight>>(weight);
        };
        const LineStencil weights = rounded(stencil[i]);
        append(coarse_below[i], weights.below);
        append(coarse_below[i] + size, weights.above);
      });
  return P;
}

}  // namespace spargo::detail
