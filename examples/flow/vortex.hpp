#pragma once

#include <Kokkos_Core.hpp>
#include <array>
#include <cmath>
#include <spargo/dense/structured_grid.hpp>
#include <spargo/io/vtk.hpp>
#include <string>
#include <vector>

#include "euler.hpp"

namespace flow {

using Grid = spargo::StructuredGrid<>;
using Vector = spargo::Vector<double>;

/// Of the periodic square.
inline constexpr double side = 10;

/// The isentropic vortex of strength 5, at the centres of the cells. It starts in the middle of the square, and a
/// stream of velocity (1, 1) carries it along unchanged.
SPARGO_LAUNCHER inline Vector vortex(const Grid& grid, double time) {
  const Vector state(grid.layout(), grid.context());
  const auto q = grid.view(state);
  const double h = side / grid.points(0);
  for_each_point(
      grid, "flow::vortex", KOKKOS_LAMBDA(int i, int j, int k) {
        const double x = Kokkos::remainder((i + 0.5) * h - side / 2 - time, side);
        const double y = Kokkos::remainder((j + 0.5) * h - side / 2 - time, side);
        const double spin = 5 / (2 * Kokkos::numbers::pi) * Kokkos::exp((1 - x * x - y * y) / 2);
        const double temperature = 1 - (heat_ratio - 1) / (2 * heat_ratio) * spin * spin;
        const double rho = Kokkos::pow(temperature, 1 / (heat_ratio - 1));
        const double u = 1 - spin * y;
        const double v = 1 + spin * x;
        q(i, j, k, density) = rho;
        q(i, j, k, momentum_x) = rho * u;
        q(i, j, k, momentum_y) = rho * v;
        q(i, j, k, energy) = rho * (temperature / (heat_ratio - 1) + (u * u + v * v) / 2);
      });
  return state;
}

/// The root mean square of the error in all conserved quantities. Collective.
inline double error(const Grid& grid, const Vector& q, double time) {
  const Vector difference = vortex(grid, time);
  axpy(-1, q, difference);
  return norm(difference) / std::sqrt(q.size());
}

/// Writes the state at the centres of the cells. Collective.
inline void write(const std::string& path, const Grid& grid, const Vector& state) {
  std::vector<spargo::VtkField> fields = {{"density", {}}, {"velocity", {}, 3}, {"pressure", {}}};
  const std::vector<double> values = to_host(state);
  for (const double* q = values.data(); q != values.data() + values.size(); q += unknowns) {
    fields[0].values.push_back(q[density]);
    fields[1].values.insert(fields[1].values.end(), {q[momentum_x] / q[density], q[momentum_y] / q[density], 0});
    fields[2].values.push_back(pressure(q));
  }
  const double h = side / grid.points(0);
  const auto centre = [=](int i, int j, int /*k*/) { return std::array{(i + 0.5) * h, (j + 0.5) * h, 0.0}; };
  spargo::write_vtk(path, spargo::vtk_mesh(grid, centre), fields);
}

}  // namespace flow
