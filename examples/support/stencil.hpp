#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/dense/structured_grid.hpp>
#include <vector>

namespace example {

/// For each point of this rank, the global unknowns of the points at `offsets` from it: an index list for `Elements`.
SPARGO_LAUNCHER inline spargo::Array<spargo::GlobalIndex> stencil(const spargo::StructuredGrid<>& grid,
                                                                  const std::vector<spargo::GridPoint>& offsets) {
  const spargo::GridMap map = grid.map();
  const int width = static_cast<int>(offsets.size()) * map.unknowns;
  const spargo::Array<spargo::GlobalIndex> list(grid.context(), "example::stencil", map.owned.size() * width);
  spargo::GlobalIndex* place = list.data();
  for (const spargo::GridPoint& offset : offsets) {
    for_each_point(
        grid, "example::stencil", KOKKOS_LAMBDA(int i, int j, int k) {
          spargo::GlobalIndex* own = place + std::int64_t{map.owned.number(i, j, k)} * width;
          for (int c = 0; c < map.unknowns; ++c) own[c] = map.index(i + offset[0], j + offset[1], k + offset[2], c);
        });
    place += map.unknowns;
  }
  return list;
}

}  // namespace example
