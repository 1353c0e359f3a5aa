#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/autodiff/hexahedron.hpp>
#include <spargo/dense/structured_grid.hpp>

// Lengths are in km, stresses in MPa and times in years, so that all numbers are near 1.

namespace ice {

inline constexpr double specific_weight = 910 * 9.81e-3;
inline constexpr double hardness = 0.21544346900318837;  ///< A^(-1/3), for A = 1e-16 / (Pa^3 year)
inline constexpr double least_strain_rate = 1e-5;        ///< keeps the viscosity finite in ice at rest

/// The periodic slab of ISMIP-HOM experiment A, in `size` by `size` columns. Node (k, i, j) is layer k of column (i,
/// j).
struct Slab {
  double length = 10;
  int size = 16;
  int layers = 8;
  double floating = 0;  ///< the part of the length, from x = 0, that has water under it

  [[nodiscard]] KOKKOS_FUNCTION int floating_cells() const { return static_cast<int>(Kokkos::round(floating * size)); }

  /// Whether the cells are at least as wide as they are high, on average.
  [[nodiscard]] bool is_thin() const { return length * layers >= size; }

  /// It falls by half a degree, and by a tenth of that where the ice floats.
  [[nodiscard]] KOKKOS_FUNCTION double surface(int i) const {
    const int afloat = spargo::min(i, floating_cells());
    return -Kokkos::tan(Kokkos::numbers::pi / 360) * (i - 0.9 * afloat) * length / size;
  }

  [[nodiscard]] KOKKOS_FUNCTION Kokkos::Array<double, 3> operator()(int k, int i, int j) const {
    const double step = 2 * Kokkos::numbers::pi / size;
    const double thickness = 1 - 0.5 * Kokkos::sin(step * i) * Kokkos::sin(step * j);
    return {length * i / size, length * j / size, surface(i) - thickness * (layers - k) / layers};
  }
};

/// The first-order (Blatter-Pattyn) approximation of Stokes flow, with Glen's law. It is a `spargo::WeakForm`.
struct FirstOrderFlow {
  static constexpr int components = 2;  ///< the horizontal velocities u and v
  static constexpr int points = 8;
  using Point = spargo::BasisPoint<8, 3>;

  Slab slab;
  spargo::GridBox cells;  ///< of this rank

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION void flux(const Point& /*point*/, const T (&gradient)[2][3], T (&stress)[2][3]) const {
    const auto& [ux, uy, uz] = gradient[0];
    const auto& [vx, vy, vz] = gradient[1];
    const T shear = uy + vx;
    const T rate_squared = ux * (ux + vy) + vy * vy + 0.25 * (shear * shear + uz * uz + vz * vz);
    const T viscosity = 0.5 * hardness * spargo::pow(rate_squared + least_strain_rate * least_strain_rate, -1.0 / 3);
    stress[0][0] = viscosity * (4 * ux + 2 * vy);
    stress[1][1] = viscosity * (2 * ux + 4 * vy);
    stress[0][1] = stress[1][0] = viscosity * shear;
    stress[0][2] = viscosity * uz;
    stress[1][2] = viscosity * vz;
  }

  /// Gravity pushes the ice down the slope of its surface.
  KOKKOS_FUNCTION void load(int element, double* b) const {
    const int i = cells.point(element)[1];
    const double force = specific_weight * (slab.surface(i) - slab.surface(i + 1)) * slab.size / slab.length;
    for (int q = 0; q < points; ++q) {
      const auto point = geometry<4>(element, q);
      for (int a = 0; a < 8; ++a) b[2 * a] += point.weight * force * point.basis[3][a];
    }
  }

  template <int Rows = 3>
  [[nodiscard]] KOKKOS_FUNCTION spargo::BasisPoint<8, Rows> geometry(int element, int q) const {
    const spargo::GridPoint cell = cells.point(element);
    double corners[8][3];
    for (int a = 0; a < 8; ++a) {
      const auto position = slab(cell[0] + a % 2, cell[1] + a / 2 % 2, cell[2] + a / 4);
      for (int x = 0; x < 3; ++x) corners[a][x] = position[x];
    }
    return spargo::hexahedron_point<Rows>(corners, q);
  }
};

}  // namespace ice
