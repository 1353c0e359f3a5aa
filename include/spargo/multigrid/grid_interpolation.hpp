#pragma once

#include <Kokkos_Core.hpp>
#include <array>
#include <spargo/dense/structured_grid.hpp>
#include <spargo/sparse/crs_matrix.hpp>

namespace spargo {
namespace detail {

/// The rows of the tensor product of the interpolations along three axes.
struct InterpolationRows {
  GridBox fine;
  GridMap coarse;
  Kokkos::Array<const AxisWeight*, 3> axes;

  /// Calls `visit(global column, weight)` for each entry of a local row.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(int row, const Visit& visit) const {
    const GridPoint point = fine.point(row / coarse.unknowns);
    const AxisWeight x = axes[0][point[0]];
    const AxisWeight y = axes[1][point[1]];
    const AxisWeight z = axes[2][point[2]];
    for (int c = 0; c < sides(z); ++c) {
      for (int b = 0; b < sides(y); ++b) {
        for (int a = 0; a < sides(x); ++a) {
          visit(coarse.index(source(x, a), source(y, b), source(z, c), row % coarse.unknowns),
                weight(x, a) * weight(y, b) * weight(z, c));
        }
      }
    }
  }

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION int length(int row) const {
    const GridPoint point = fine.point(row / coarse.unknowns);
    return sides(axes[0][point[0]]) * sides(axes[1][point[1]]) * sides(axes[2][point[2]]);
  }

  KOKKOS_FORCEINLINE_FUNCTION static int sides(AxisWeight w) { return w.of_right > 0 ? 2 : 1; }
  KOKKOS_FORCEINLINE_FUNCTION static int source(AxisWeight w, int side) { return side == 0 ? w.left : w.right; }
  KOKKOS_FORCEINLINE_FUNCTION static float weight(AxisWeight w, int side) {
    return side == 0 ? 1 - w.of_right : w.of_right;
  }
};

/// The numbering of the coarse rows that this rank's fine rows interpolate from.
template <class Device>
SPARGO_LAUNCHER Halo<Device> interpolation_halo(const Context<Device>& context, const Layout& coarse,
                                                const InterpolationRows& rows, int count) {
  return halo_for(
      context, coarse, std::int64_t{8} * count, KOKKOS_LAMBDA(std::int64_t place) {
        GlobalIndex found = -1;
        int entry = 0;
        rows(static_cast<int>(place / 8), [&](GlobalIndex column, float /*weight*/) {
          if (entry++ == place % 8) found = column;
        });
        return found;
      });
}

}  // namespace detail

/// The matrix that interpolates each unknown linearly to `fine` from `coarse`, which is `fine.coarsened()`. Collective.
template <CrsMatrixType Matrix>
SPARGO_LAUNCHER Matrix interpolation(const StructuredGrid<typename Matrix::device_type>& fine,
                                     const StructuredGrid<typename Matrix::device_type>& coarse,
                                     const Context<typename Matrix::device_type>& context) {
  using Device = typename Matrix::device_type;
  using Offset = typename Matrix::offset_type;
  std::array<Array<detail::AxisWeight, Device>, 3> axes;
  for (int a = 0; a < 3; ++a) {
    if (fine.axis(a).coarsened().positions != coarse.axis(a).positions || fine.unknowns() != coarse.unknowns())
      fail("interpolation: the coarse grid must be what `coarsened` makes of the fine one");
    axes[a] = to_device(context.pooled(), "spargo::grid::weights", fine.axis(a).interpolation());
  }
  const detail::InterpolationRows rows{fine.owned(), coarse.map(), {axes[0].data(), axes[1].data(), axes[2].data()}};
  const int n = fine.layout().local_size();

  const Array<Offset, Device> offsets(context, "spargo::offsets", n + 1);
  Offset* offset = offsets.data();
  for_each(
      context, "spargo::interpolation::count", n, KOKKOS_LAMBDA(int i) { offset[i] = rows.length(i); }, 8);
  const Lengths lengths =
      fine.layout().communicator().collectively([&] { return lengths_to_offsets(context, offsets); });

  const Matrix P({context,
                  fine.layout(),
                  detail::interpolation_halo(context, coarse.layout(), rows, n),
                  offsets,
                  {context, "spargo::columns", lengths.total},
                  lengths.longest});
  const IndexMap map = P.halo().map();
  typename Matrix::index_type* columns = P.indices().data();
  typename Matrix::scalar_type* values = P.values().data();
  for_each(
      context, "spargo::interpolation::fill", n,
      KOKKOS_LAMBDA(int i) {
        Offset at = offset[i];
        rows(i, [&](GlobalIndex column, float weight) {
          columns[at] = map.local(column);
          values[at++] = weight;
        });
      },
      32);
  return P;
}

/// The same on the context of the grid.
template <CrsMatrixType Matrix>
Matrix interpolation(const StructuredGrid<typename Matrix::device_type>& fine,
                     const StructuredGrid<typename Matrix::device_type>& coarse) {
  return interpolation<Matrix>(fine, coarse, fine.context());
}

}  // namespace spargo
