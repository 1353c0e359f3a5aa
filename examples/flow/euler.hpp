#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/autodiff/functions.hpp>

namespace flow {

/// The conserved quantities of a cell.
enum Unknown { density, momentum_x, momentum_y, energy, unknowns };

/// Of the specific heats of air.
inline constexpr double heat_ratio = 1.4;

template <class T>
KOKKOS_FUNCTION T pressure(const T* q) {
  const T kinetic = (q[momentum_x] * q[momentum_x] + q[momentum_y] * q[momentum_y]) / (2 * q[density]);
  return (heat_ratio - 1) * (q[energy] - kinetic);
}

/// Adds the flux of the state q along an axis, and returns the speed of its fastest wave. That is a NaN for a negative
/// pressure, which tells Newton's method to take a shorter step.
template <int Axis, class T>
KOKKOS_FUNCTION T add_flux(const T* q, T* flux) {
  using Kokkos::sqrt;
  const T p = pressure(q);
  const T velocity = q[momentum_x + Axis] / q[density];
  for (int c = 0; c < unknowns; ++c) flux[c] += velocity * q[c];
  flux[momentum_x + Axis] += p;
  flux[energy] += velocity * p;
  return spargo::smooth_abs(velocity, 0.05) + sqrt(heat_ratio * p / q[density]);
}

/// A face between two finite volumes of the Euler equations. It reads four cells in a row along the axis, reconstructs
/// the states on both of its sides, and moves Rusanov's flux from the second cell to the third. There is no limiter,
/// so the flow must be smooth.
template <int Axis>
struct Face {
  static constexpr int inputs = 4 * unknowns;
  static constexpr int outputs = 2 * unknowns;

  double cell_width;

  template <class T>
  KOKKOS_FUNCTION void operator()(int /*face*/, const T* q, T* r) const {
    T left[unknowns];
    T right[unknowns];
    for (int c = 0; c < unknowns; ++c) {
      left[c] = (5 * q[unknowns + c] + 2 * q[2 * unknowns + c] - q[c]) / 6;
      right[c] = (5 * q[2 * unknowns + c] + 2 * q[unknowns + c] - q[3 * unknowns + c]) / 6;
    }
    T flux[unknowns] = {};
    const T left_speed = add_flux<Axis>(left, flux);
    const T speed = (left_speed + add_flux<Axis>(right, flux)) / 2;
    for (int c = 0; c < unknowns; ++c) {
      r[c] = (flux[c] - speed * (right[c] - left[c])) / (2 * cell_width);
      r[unknowns + c] = -r[c];
    }
  }
};

}  // namespace flow
