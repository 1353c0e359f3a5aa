#pragma once

#include <Kokkos_Core.hpp>
#include <cmath>
#include <spargo/gallery/discretize.hpp>

namespace spargo::gallery {
namespace detail {

/// On the unit cube, the integral of the product of two trilinear shape functions: that of corner `a` differentiated
/// along axis i, and that of corner `b` along axis j.
KOKKOS_INLINE_FUNCTION double gradient_product(Point a, int i, Point b, int j) {
  const int signs = (2 * a[i] - 1) * (2 * b[j] - 1);
  const auto mass = [&](int axis) { return a[axis] == b[axis] ? 2 : 1; };  // in sixths
  return i == j ? signs * mass((i + 1) % 3) * mass((i + 2) % 3) / 36.0 : signs * mass(3 - i - j) / 24.0;
}

struct ElasticBlock {
  static constexpr int unknowns = 3;
  Grid nodes;  ///< those that move; the clamped ones lie under them
  double lambda;
  double mu;
  double ball = 1e-3;  ///< the stiffness of a ball in the middle, against the rest

  KOKKOS_FUNCTION static bool couples(Point /*step*/) { return true; }

  [[nodiscard]] KOKKOS_FUNCTION double youngs_modulus(const Grid& cells, Point cell) const {
    double squared_radius = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double from_centre = (cell[axis] + 0.5) / cells.extent[axis] - 0.5;
      squared_radius += from_centre * from_centre;
    }
    return (squared_radius < 0.25 * 0.25 ? ball : 1) * (0.5 + uniform(Stream::stiffness, cells.number(cell)));
  }

  [[nodiscard]] KOKKOS_FUNCTION Stencil<3> row(Point node, int i) const {
    const Grid cells{nodes.extent - Point{{1, 1, 0}}};
    Stencil<3> stencil;
    for (int own = 0; own < 8; ++own) {
      const Point a = corner(own);
      const Point cell = node - a + Point{{0, 0, 1}};
      if (!cells.contains(cell)) continue;
      const double modulus = youngs_modulus(cells, cell);
      for (int other = 0; other < 8; ++other) {
        const Point b = corner(other);
        for (int j = 0; j < 3; ++j) {
          stencil(b - a, j) += modulus * (lambda * gradient_product(a, i, b, j) + mu * gradient_product(a, j, b, i));
          stencil(b - a, i) += modulus * mu * gradient_product(a, j, b, j);
        }
      }
    }
    return stencil;
  }
};

template <class Device>
SPARGO_LAUNCHER Vector<double, Device> block_coordinates(const Grid& nodes, const Layout& rows,
                                                         const Context<Device>& context) {
  const auto coordinates = Vector<double, Device>::uninitialized(rows, context);
  const GlobalIndex first = rows.first();
  double* coordinate = coordinates.data();
  for_each(
      context, "spargo::gallery::coordinates", rows.local_size(), KOKKOS_LAMBDA(int i) {
        coordinate[i] = (nodes.point((first + i) / 3) + Point{{0, 0, 1}})[i % 3];
      });
  context.fence();
  return coordinates;
}

/// Axis 0 is the vertical, so that the nodes of a column are numbered together.
struct IceSheet {
  static constexpr int unknowns = 1;
  Grid nodes;
  double thickness_scale;

  KOKKOS_FUNCTION static bool couples(Point /*step*/) { return true; }

  /// The bed is a chequerboard of rock and water.
  KOKKOS_FUNCTION static bool is_grounded(Point cell) { return (cell[1] / 16 + cell[2] / 16) % 2 == 0; }

  [[nodiscard]] KOKKOS_FUNCTION Stencil<1> row(Point node, int /*unknown*/) const {
    constexpr double basal_friction = 0.25;
    const Grid cells{nodes.extent - corner(7)};
    Stencil<1> stencil;
    for (int own = 0; own < 8; ++own) {
      const Point a = corner(own);
      const Point cell = node - a;
      if (!cells.contains(cell)) continue;
      const double height = thickness_scale * (0.06 + 0.04 * Kokkos::sin(0.05 * cell[1]) * Kokkos::cos(0.03 * cell[2]));
      const double factor = 0.5 + uniform(Stream::viscosity, cells.number(cell));
      for (int other = 0; other < 8; ++other) {
        const Point b = corner(other);
        const double horizontal = gradient_product(a, 1, b, 1) + gradient_product(a, 2, b, 2);
        stencil(b - a) += factor * (gradient_product(a, 0, b, 0) / height + horizontal * height);
      }
      if (node[0] == 0 && is_grounded(cell)) stencil({}) += basal_friction;
    }
    return stencil;
  }
};

}  // namespace detail

/// Variations of `elasticity`.
struct ElasticityOptions {
  double poisson_ratio = 0.25;  ///< above -1 and below 0.5, where the material becomes incompressible
};

/// Linear elasticity with trilinear hexahedra on size^3 nodes of three unknowns each. The block is clamped at z = 0 and
/// holds a ball a thousand times softer than the rest. Collective.
template <DeviceType Device = DefaultDevice>
Problem<Device> elasticity(int size, ElasticityOptions options, const Communicator& communicator = {},
                           const Context<Device>& context = {}) {
  detail::require_size("elasticity", size);
  const double nu = options.poisson_ratio;
  if (std::isnan(nu) || nu <= -1 || nu >= 0.5) {
    fail("gallery::elasticity: poisson_ratio must lie between -1 and 0.5, not {}", nu);
  }
  const double mu = 0.5 / (1 + nu);
  const detail::ElasticBlock model{.nodes = {{{size, size, size}}}, .lambda = 2 * mu * nu / (1 - 2 * nu), .mu = mu};
  Problem<Device> problem = detail::discretize(model, communicator, context);
  problem.coordinates =
      communicator.collectively([&] { return detail::block_coordinates(model.nodes, problem.b.layout(), context); });
  return problem;
}

/// The same with the default options.
template <DeviceType Device = DefaultDevice>
Problem<Device> elasticity(int size, const Communicator& communicator = {}, const Context<Device>& context = {}) {
  return elasticity(size, ElasticityOptions{}, communicator, context);
}

/// Variations of `icesheet`.
struct IcesheetOptions {
  double thickness_scale = 1;  ///< 1 makes the cells 10 to 50 times wider than high
};

/// The nodes in each column of `icesheet`. They are consecutive rows on one rank.
inline constexpr int icesheet_column = 21;

/// Diffusion in a thin, partly floating sheet: size^2 columns of flat trilinear hexahedra. Collective.
template <DeviceType Device = DefaultDevice>
Problem<Device> icesheet(int size, IcesheetOptions options, const Communicator& communicator = {},
                         const Context<Device>& context = {}) {
  detail::require_size("icesheet", size);
  if (!std::isfinite(options.thickness_scale) || options.thickness_scale <= 0) {
    fail("gallery::icesheet: thickness_scale must be positive and finite, not {}", options.thickness_scale);
  }
  const detail::IceSheet model{{{{icesheet_column, size, size}}}, options.thickness_scale};
  return detail::discretize(model, communicator, context, icesheet_column);
}

/// The same with the default options.
template <DeviceType Device = DefaultDevice>
Problem<Device> icesheet(int size, const Communicator& communicator = {}, const Context<Device>& context = {}) {
  return icesheet(size, IcesheetOptions{}, communicator, context);
}

}  // namespace spargo::gallery
