#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/dense/structured_grid.hpp>
#include <vector>

namespace spargo {

/// The index list of `Elements` that sit at the points of `box`, in its order: for each, the unknowns of the points at
/// `offsets` from it, point after point. Beyond the end of an axis that is not periodic they are -1.
template <DeviceType Device>
SPARGO_LAUNCHER Array<GlobalIndex, Device> stencil_unknowns(const StructuredGrid<Device>& grid,
                                                            const std::vector<GridPoint>& offsets, GridBox box) {
  const auto stencil = to_device(grid.context().pooled(), "spargo::stencil::offsets", offsets);
  const Array<GlobalIndex, Device> list(grid.context(), "spargo::stencil",
                                        box.size() * stencil.size() * grid.unknowns());
  const GridMap map = grid.map();
  const GridPoint* offset = stencil.data();
  const std::int64_t width = stencil.size();
  GlobalIndex* index = list.data();
  for_each(
      grid.context(), "spargo::stencil", box.size() * width,
      KOKKOS_LAMBDA(std::int64_t k) {
        const GridPoint at = box.point(static_cast<int>(k / width));
        const GridPoint& step = offset[k % width];
        const GlobalIndex first = map.index(at[0] + step[0], at[1] + step[1], at[2] + step[2]);
        for (int c = 0; c < map.unknowns; ++c) index[k * map.unknowns + c] = first < 0 ? -1 : first + c;
      },
      16);
  grid.context().fence();
  return list;
}

/// The same for all the points of this rank.
template <DeviceType Device>
Array<GlobalIndex, Device> stencil_unknowns(const StructuredGrid<Device>& grid, const std::vector<GridPoint>& offsets) {
  return stencil_unknowns(grid, offsets, grid.owned());
}

}  // namespace spargo
