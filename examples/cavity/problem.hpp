#pragma once

#include <Kokkos_Core.hpp>
#include <array>
#include <spargo/autodiff/element_assembler.hpp>
#include <spargo/autodiff/stencil.hpp>
#include <spargo/dense/ghosted_vector.hpp>
#include <spargo/io/vtk.hpp>
#include <string>
#include <vector>

#include "equations.hpp"

namespace cavity {

using Grid = spargo::StructuredGrid<>;
using Vector = spargo::Vector<double>;

/// The assembler gives Newton's method the residual and the Jacobian; pseudo-time steps also need the mass.
struct Problem : spargo::ElementAssembler<> {
  Vector masses;

  [[nodiscard]] const Vector& mass() const { return masses; }
};

SPARGO_LAUNCHER inline Problem make_problem(const Grid& grid, const Physics& physics) {
  const Equations equations{physics, grid.points(0) - 1, grid.owned()};
  const auto inputs = spargo::stencil_unknowns(grid, {{0, 0, 0}, {-1, 0, 0}, {1, 0, 0}, {0, -1, 0}, {0, 1, 0}});
  const auto outputs = spargo::stencil_unknowns(grid, {{0, 0, 0}});
  Problem problem{{grid.layout(), {spargo::Elements(equations, inputs, outputs, grid.context())}},
                  Vector(grid.layout(), grid.context())};

  const spargo::Array<spargo::GlobalIndex> fixed_rows(grid.context(), "cavity::fixed", outputs.size());
  const Vector fixed_values(grid.layout(), grid.context());
  const spargo::GridMap map = grid.map();
  const spargo::GridView<spargo::GlobalIndex> row{fixed_rows.data(), map.owned, unknowns};
  const auto value = grid.view(fixed_values);
  const auto mass = grid.view(problem.masses);
  for_each_point(
      grid, "cavity::conditions", KOKKOS_LAMBDA(int i, int j, int k) {
        for (int c = 0; c < unknowns; ++c) {
          row(i, j, k, c) = equations.is_fixed(i, j, c) ? map.index(i, j, k, c) : -1;
          value(i, j, k, c) = c == temperature && i == 0 ? 1 : 0;
          mass(i, j, k, c) = equations.mass(i, j, c);
        }
      });
  problem.fix(fixed_rows, fixed_values.values());
  return problem;
}

/// The least u on the vertical centre line. Collective.
SPARGO_LAUNCHER inline double least_u(const Grid& grid, const Vector& x) {
  const auto values = grid.view(x);
  const int middle = grid.points(0) / 2;
  const auto least = spargo::reduce<spargo::Smallest<double>>(
      grid.context(), "cavity::least_u", values.box.size(), KOKKOS_LAMBDA(int number) {
        const spargo::GridPoint at = values.box.point(number);
        return spargo::Smallest<double>{at[0] == middle ? values(at[0], at[1], 0, u) : 0};
      });
  return x.communicator().min(least.value);
}

/// Writes the solution, with the velocities averaged to the points. Collective.
SPARGO_LAUNCHER inline void write(const std::string& path, const Grid& grid, const Physics& physics, const Vector& x) {
  const int cells = grid.points(0) - 1;
  const spargo::GhostedVector<double> ghosted(grid);
  ghosted.gather(x);
  const Vector averaged(grid.layout(), grid.context());
  copy(x, averaged);
  const auto from = ghosted.view();
  const auto to = grid.view(averaged);
  const Equations equations{physics, cells, grid.owned()};
  for_each_point(
      grid, "cavity::average", KOKKOS_LAMBDA(int i, int j, int k) {
        const bool is_on_wall = equations.is_on_wall(i, j);
        const double wall_speed = j == cells ? equations.physics.lid : 0;
        to(i, j, k, u) = is_on_wall ? wall_speed : (from(i, j, k, u) + from(i, j - 1, k, u)) / 2;
        to(i, j, k, v) = is_on_wall ? 0 : (from(i, j, k, v) + from(i - 1, j, k, v)) / 2;
      });

  std::vector<spargo::VtkField> fields = {{"velocity", {}, 3}, {"vorticity", {}}, {"temperature", {}}};
  const std::vector<double> values = to_host(averaged);
  for (auto point = values.begin(); point != values.end(); point += unknowns) {
    fields[0].values.insert(fields[0].values.end(), {point[u], point[v], 0});
    fields[1].values.push_back(point[vorticity]);
    fields[2].values.push_back(point[temperature]);
  }
  const auto position = [=](int i, int j, int /*k*/) { return std::array{1.0 * i / cells, 1.0 * j / cells, 0.0}; };
  spargo::write_vtk(path, spargo::vtk_mesh(grid, position), fields);
}

}  // namespace cavity
