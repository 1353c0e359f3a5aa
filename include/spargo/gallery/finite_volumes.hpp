#pragma once

#include <Kokkos_Core.hpp>
#include <cmath>
#include <spargo/gallery/discretize.hpp>

namespace spargo::gallery {
namespace detail {

/// The seven-point scheme in which `face(cell, step)` times the difference of two cells flows between them.
template <class Face>
struct FiniteVolumes {
  static constexpr int unknowns = 1;
  Grid nodes;
  Face face;

  KOKKOS_FUNCTION static bool couples(Point step) {
    return step[0] * step[0] + step[1] * step[1] + step[2] * step[2] <= 1;
  }

  [[nodiscard]] KOKKOS_FUNCTION Stencil<1> row(Point cell, int /*unknown*/) const {
    Stencil<1> stencil;
    for (int side = 0; side < 6; ++side) {
      Point step;
      step[side / 2] = 2 * (side % 2) - 1;
      stencil(step) = -face(cell, step);
      stencil({}) -= stencil(step);
    }
    return stencil;
  }
};

struct UnitFace {
  KOKKOS_FUNCTION double operator()(Point /*cell*/, Point /*step*/) const { return 1; }
};

struct RockFace {
  Grid cells;

  /// Four decades between blocks of 4 by 4 by 2 cells, and a factor of three within each.
  [[nodiscard]] KOKKOS_FUNCTION double permeability(Point cell) const {
    const Grid blocks{{{divide_up(cells.extent[0], 4), divide_up(cells.extent[1], 4), divide_up(cells.extent[2], 2)}}};
    const GlobalIndex block = blocks.number({{cell[0] / 4, cell[1] / 4, cell[2] / 2}});
    const double decades = 4 * uniform(Stream::rock_blocks, block) - 2;
    return Kokkos::pow(10.0, decades) * (0.5 + uniform(Stream::rock_cells, cells.number(cell)));
  }

  KOKKOS_FUNCTION double operator()(Point cell, Point step) const {
    const double here = permeability(cell);
    if (!cells.contains(cell + step)) return step[0] != 0 ? 2 * here : 0;
    const double there = permeability(cell + step);
    const double harmonic_mean = 2 * (here * there) / (here + there);
    return step[2] != 0 ? 0.1 * harmonic_mean : harmonic_mean;
  }
};

struct UpwindFace {
  double angle_per_cell;
  double peclet;

  KOKKOS_FUNCTION double operator()(Point cell, Point step) const {
    const double x = angle_per_cell * (cell[0] + 1);
    const double y = angle_per_cell * (cell[1] + 1);
    const double outflow =
        step[0] * Kokkos::sin(x) * Kokkos::cos(y) - step[1] * Kokkos::cos(x) * Kokkos::sin(y) + step[2] * 0.25;
    return 1 + Kokkos::max(0.0, -peclet * outflow);
  }
};

}  // namespace detail

/// The seven-point Laplacian on size^3 nodes, fixed all around. Collective.
template <DeviceType Device = DefaultDevice>
Problem<Device> poisson(int size, const Communicator& communicator = {}, const Context<Device>& context = {}) {
  detail::require_size("poisson", size);
  return detail::discretize(detail::FiniteVolumes<detail::UnitFace>{{{{size, size, size}}}, {}}, communicator, context);
}

/// Groundwater pressure in 2 size by 2 size by size cells of rock whose permeability spans four decades and is ten
/// times weaker vertically. The pressure is fixed on two opposite sides; the others are sealed. Collective.
template <DeviceType Device = DefaultDevice>
Problem<Device> reservoir(int size, const Communicator& communicator = {}, const Context<Device>& context = {}) {
  detail::require_size("reservoir", size);
  const detail::Grid cells{{{2 * size, 2 * size, size}}};
  return detail::discretize(detail::FiniteVolumes<detail::RockFace>{cells, {cells}}, communicator, context);
}

/// Variations of `convection`.
struct ConvectionOptions {
  double wind_scale = 1;  ///< 1 is a cell Peclet number of 10; 0 gives `poisson`
};

/// Upwinded convection and diffusion in a rising vortex, on size^3 nodes. Not symmetric. Collective.
template <DeviceType Device = DefaultDevice>
Problem<Device> convection(int size, ConvectionOptions options, const Communicator& communicator = {},
                           const Context<Device>& context = {}) {
  detail::require_size("convection", size);
  if (!std::isfinite(options.wind_scale)) {
    fail("gallery::convection: wind_scale must be finite, not {}", options.wind_scale);
  }
  const detail::UpwindFace face{Kokkos::numbers::pi / (size + 1), 10 * options.wind_scale};
  return detail::discretize(detail::FiniteVolumes<detail::UpwindFace>{{{{size, size, size}}}, face}, communicator,
                            context);
}

/// The same with the default options.
template <DeviceType Device = DefaultDevice>
Problem<Device> convection(int size, const Communicator& communicator = {}, const Context<Device>& context = {}) {
  return convection(size, ConvectionOptions{}, communicator, context);
}

}  // namespace spargo::gallery
