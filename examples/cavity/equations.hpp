#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/dense/structured_grid.hpp>

namespace cavity {

/// The unknowns of point (i, j). The velocities are staggered, u to (i, j + 1/2) and v to (i + 1/2, j), which makes
/// the discrete flow free of divergence.
enum Unknown { u, v, vorticity, temperature, unknowns };

/// The points of the stencil.
enum Side { centre, west, east, south, north, sides };

struct Physics {
  double reynolds = 100;
  double grashof = 0;
  double prandtl = 0.71;
  double lid = 1;  ///< its speed
};

/// The four equations of one point of the unit square, each times the area of a cell:
///
///     -lap u - dw/dy = 0        -lap w + Re (u, v) . grad w - Gr / Re dT/dx = 0
///     -lap v + dw/dx = 0        -lap T + Re Pr (u, v) . grad T = 0
///
/// On the walls the vorticity w is the curl of the velocity. The left wall is hot, the right one is cold, and the other
/// two are insulated.
struct Equations {
  static constexpr int inputs = int{sides} * unknowns;
  static constexpr int outputs = unknowns;

  Physics physics;
  int cells;  ///< along each side
  spargo::GridBox owned;

  template <class T>
  KOKKOS_FUNCTION void operator()(int point, const T* values, T* r) const {
    const int i = owned.point(point)[0];
    const int j = owned.point(point)[1];
    const double h = 1.0 / cells;

    T x[unknowns][sides];
    for (int k = 0; k < inputs; ++k) x[k % unknowns][k / unknowns] = values[k];
    mirror(x[u], south, north, j, physics.lid);
    mirror(x[v], west, east, i, 0);
    const T* w = x[vorticity];
    T* t = x[temperature];
    if (j == 0) t[south] = t[north];
    if (j == cells) t[north] = t[south];

    const T flow_x = physics.reynolds * h / 4 * (x[u][centre] + x[u][south]);
    const T flow_y = physics.reynolds * h / 4 * (x[v][centre] + x[v][west]);
    r[u] = diffusion(x[u]) - h * (w[north] - w[centre]);
    r[v] = diffusion(x[v]) + h * (w[east] - w[centre]);
    r[temperature] = diffusion(t) + physics.prandtl * (flow_x * (t[east] - t[west]) + flow_y * (t[north] - t[south]));
    if (is_on_wall(i, j)) {
      r[vorticity] = 4 * (w[centre] - (x[v][centre] - x[v][west] - x[u][centre] + x[u][south]) / h);
    } else {
      r[vorticity] = diffusion(w) + flow_x * (w[east] - w[west]) + flow_y * (w[north] - w[south]) -
                     physics.grashof / physics.reynolds * h / 2 * (t[east] - t[west]);
    }
  }

  [[nodiscard]] KOKKOS_FUNCTION bool is_on_wall(int i, int j) const { return i % cells == 0 || j % cells == 0; }

  /// Flow through a wall, a velocity that lies outside, and the temperature of a side wall are given.
  [[nodiscard]] KOKKOS_FUNCTION bool is_fixed(int i, int j, int unknown) const {
    if (unknown == u) return i % cells == 0 || j == cells;
    if (unknown == v) return j % cells == 0 || i == cells;
    return unknown == temperature && i % cells == 0;
  }

  /// What multiplies the rate of change of an unknown. The velocities and the walls follow at once.
  [[nodiscard]] KOKKOS_FUNCTION double mass(int i, int j, int unknown) const {
    if (unknown == vorticity && !is_on_wall(i, j)) return physics.reynolds / cells / cells;
    return unknown == temperature && !is_fixed(i, j, unknown) ? physics.reynolds * physics.prandtl / cells / cells : 0;
  }

  template <class T>
  KOKKOS_FUNCTION static T diffusion(const T* x) {
    return 4 * x[centre] - x[west] - x[east] - x[south] - x[north];
  }

  /// Sets a velocity half a cell outside a wall so that the fluid moves with the wall: the far one at `speed`.
  template <class T>
  KOKKOS_FUNCTION void mirror(T* x, Side before, Side after, int position, double speed) const {
    if (position == 0) x[before] = -x[centre];
    if (position == cells - 1) x[after] = 2 * speed - x[centre];
    if (position == cells) x[centre] = 2 * speed - x[before];
  }
};

}  // namespace cavity
