#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/dense/structured_grid.hpp>
#include <spargo/sparse/coo_assembler.hpp>

namespace test {

struct GridLaplacian {
  double factor = 1;
  double mass = 0;            ///< the weight of a term without derivatives
  bool is_insulated = false;  ///< or else the solution is zero one step beyond the ends

  /// Finite volumes for each unknown alone. On the finest grid that is the usual stencil of 3, 5 or 7 points.
  spargo::CrsMatrix<double> operator()(const spargo::StructuredGrid<>& grid) const {
    const spargo::GridMap map = grid.map();
    const int dimensions = grid.dimensions();
    const int length = 2 * dimensions + 1;
    const std::int64_t count = std::int64_t{length} * grid.layout().local_size();
    const spargo::Array<spargo::GlobalIndex> rows(grid.context(), "rows", count);
    const spargo::Array<spargo::GlobalIndex> columns(grid.context(), "columns", count);
    const spargo::Array<double> values(grid.context(), "values", count);
    spargo::GlobalIndex* row = rows.data();
    spargo::GlobalIndex* column = columns.data();
    double* value = values.data();
    const GridLaplacian problem = *this;
    for_each_point(
        grid, "laplacian", KOKKOS_LAMBDA(int i, int j, int k) {
          const spargo::GridPoint at{i, j, k};
          double width[3] = {};
          double volume = problem.factor;
          for (int a = 0; a < 3; ++a)
            volume *= width[a] = 0.5 * (map.position(a, at[a] + 1) - map.position(a, at[a] - 1));
          for (int unknown = 0; unknown < map.unknowns; ++unknown) {
            const int first = (map.owned.number(i, j, k) * map.unknowns + unknown) * length;
            row[first] = column[first] = map.index(i, j, k, unknown);
            value[first] = problem.mass * volume;
            for (int side = 0; side < 2 * dimensions; ++side) {
              const int a = side / 2;
              spargo::GridPoint next = at;
              next[a] += 2 * (side % 2) - 1;
              const int e = first + 1 + side;
              row[e] = row[first];
              column[e] = map.index(next[0], next[1], next[2], unknown);
              value[e] = -volume / width[a] / Kokkos::abs(map.position(a, next[a]) - map.position(a, at[a]));
              if (column[e] >= 0 || !problem.is_insulated) value[first] -= value[e];
            }
          }
        });
    return spargo::CooAssembler<double>(grid.layout(), grid.layout(), rows, columns, grid.context()).assemble(values);
  }
};

}  // namespace test
