#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/autodiff/stencil.hpp>
#include <vector>

#include "physics.hpp"

namespace ice {

/// The nodes of a slab. Ranks take strips of whole columns, which is what semicoarsening needs.
struct Mesh {
  Slab slab;
  spargo::StructuredGrid<> grid;

  Mesh(const Slab& shape, const spargo::Communicator& ranks)
      : slab(shape),
        grid({slab.layers + 1, slab.size, slab.size},
             {.unknowns = 2, .periodic = {false, true, true}, .ranks = {1, 1, ranks.size()}}, ranks) {}

  /// The nodes of this rank that are the first corner of a cell.
  [[nodiscard]] spargo::GridBox cells() const {
    spargo::GridBox box = grid.owned();
    box.end[0] = slab.layers;
    return box;
  }

  /// The 16 unknowns of each cell.
  [[nodiscard]] spargo::Array<spargo::GlobalIndex> cell_unknowns() const {
    std::vector<spargo::GridPoint> corners(8);
    for (int a = 0; a < 8; ++a) corners[a] = {a % 2, a / 2 % 2, a / 4};
    return stencil_unknowns(grid, corners, cells());
  }

  /// The unknowns at which the ice is frozen to its bed.
  [[nodiscard]] spargo::Array<spargo::GlobalIndex> grounded_unknowns() const {
    spargo::GridBox bed = grid.owned();
    bed.end[0] = 1;
    bed.begin[1] = slab.floating_cells();
    bed.end[1] = slab.size + 1;  // which wraps round to the other shore
    return stencil_unknowns(grid, {{0, 0, 0}}, bed);
  }
};

}  // namespace ice
