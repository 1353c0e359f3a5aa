#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/autodiff/weak_form.hpp>

namespace spargo {

/// Gauss point q, of 8, of a trilinear hexahedron whose corner a lies at (a % 2, a / 2 % 2, a / 4) in the reference
/// cube. The first three rows of the basis are the gradient; a fourth is the value. A mirrored cube does as well.
template <int Rows = 3, RealScalar Real>
requires(Rows == 3 || Rows == 4)
    KOKKOS_FUNCTION BasisPoint<8, Rows, Real> hexahedron_point(const Real (&corners)[8][3], int q) {
  constexpr Real nearer = (1 + Kokkos::numbers::inv_sqrt3_v<Real>) / 2;
  BasisPoint<8, Rows, Real> point{};
  Real slopes[3][8];      // along the axes of the reference cube
  Real edges[3][3] = {};  // the same of the position
  for (int a = 0; a < 8; ++a) {
    Real hat[3];
    for (int d = 0; d < 3; ++d) hat[d] = (a >> d & 1) == (q >> d & 1) ? nearer : 1 - nearer;
    for (int d = 0; d < 3; ++d) {
      slopes[d][a] = (2 * (a >> d & 1) - 1) * hat[(d + 1) % 3] * hat[(d + 2) % 3];
      for (int x = 0; x < 3; ++x) edges[d][x] += slopes[d][a] * (corners[a][x] - corners[0][x]);
    }
    if constexpr (Rows == 4) point.basis[3][a] = hat[0] * hat[1] * hat[2];
  }

  Real cofactors[3][3];
  for (int d = 0; d < 3; ++d) {
    const Real* u = edges[(d + 1) % 3];
    const Real* v = edges[(d + 2) % 3];
    for (int x = 0; x < 3; ++x) cofactors[d][x] = u[(x + 1) % 3] * v[(x + 2) % 3] - u[(x + 2) % 3] * v[(x + 1) % 3];
  }
  const Real volume = edges[0][0] * cofactors[0][0] + edges[0][1] * cofactors[0][1] + edges[0][2] * cofactors[0][2];
  for (int x = 0; x < 3; ++x) {
    for (int d = 0; d < 3; ++d) {
      const Real inverse = cofactors[d][x] / volume;
      for (int a = 0; a < 8; ++a) point.basis[x][a] += inverse * slopes[d][a];
    }
  }
  point.weight = abs(volume) / 8;
  return point;
}

}  // namespace spargo
