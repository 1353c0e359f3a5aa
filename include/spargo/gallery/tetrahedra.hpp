#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/gallery/discretize.hpp>

namespace spargo::gallery {
namespace detail {

struct Vector3 {
  double x = 0;
  double y = 0;
  double z = 0;

  KOKKOS_FUNCTION Vector3 operator-(const Vector3& v) const { return {x - v.x, y - v.y, z - v.z}; }
  [[nodiscard]] KOKKOS_FUNCTION double dot(const Vector3& v) const { return x * v.x + y * v.y + z * v.z; }
  [[nodiscard]] KOKKOS_FUNCTION Vector3 cross(const Vector3& v) const {
    return {y * v.z - z * v.y, z * v.x - x * v.z, x * v.y - y * v.x};
  }
};

/// The corner of the cube at a vertex of one of Kuhn's six tetrahedra. Each walks from corner 0 to corner 7 along the
/// three axes, in an order of its own.
KOKKOS_INLINE_FUNCTION int kuhn_corner(int tetrahedron, int vertex) {
  const int first_axis = tetrahedron / 2;
  const int last_axis = (first_axis + 1 + tetrahedron % 2) % 3;
  const int corners[4] = {0, 1 << first_axis, 7 - (1 << last_axis), 7};
  return corners[vertex];
}

/// The gradients of the four linear shape functions on a tetrahedron.
struct LinearElement {
  Vector3 normal[4];  ///< the gradients, times six times the signed volume
  double volume;

  KOKKOS_FUNCTION LinearElement(const Vector3& a, const Vector3& b, const Vector3& c, const Vector3& d)
      : normal{(d - b).cross(c - b), (c - a).cross(d - a), (d - a).cross(b - a), (b - a).cross(c - a)},
        volume(Kokkos::abs(normal[3].dot(d - a)) / 6) {}

  [[nodiscard]] KOKKOS_FUNCTION double stiffness(int v, int w) const {
    return normal[v].dot(normal[w]) / (36 * volume);
  }
};

struct JitteredTetrahedra {
  static constexpr int unknowns = 1;
  MortonGrid nodes;

  /// Kuhn's edges never go up one axis and down another.
  KOKKOS_FUNCTION static bool couples(Point step) {
    return step[0] * step[1] >= 0 && step[1] * step[2] >= 0 && step[2] * step[0] >= 0;
  }

  /// Of a node, or of one of the fixed nodes around the grid.
  [[nodiscard]] KOKKOS_FUNCTION Vector3 position(Point node) const {
    const GlobalIndex number = Grid{nodes.extent + Point{{2, 2, 2}}}.number(node + corner(7));
    const auto moved = [&](int axis) {
      return node[axis] + 0.3 * (uniform(Stream::node_jitter, 3 * number + axis) - 0.5);
    };
    return {moved(0), moved(1), moved(2)};
  }

  [[nodiscard]] KOKKOS_FUNCTION Stencil<1> row(Point node, int /*unknown*/) const {
    Stencil<1> stencil;
    for (int own = 0; own < 8; ++own) {
      Vector3 at[8];
      for (int c = 0; c < 8; ++c) at[c] = position(node - corner(own) + corner(c));
      const int vertex = corner(own)[0] + corner(own)[1] + corner(own)[2];
      for (int t = 0; t < 6; ++t) {
        if (kuhn_corner(t, vertex) != own) continue;
        const LinearElement element(at[0], at[kuhn_corner(t, 1)], at[kuhn_corner(t, 2)], at[7]);
        for (int w = 0; w < 4; ++w) stencil(corner(kuhn_corner(t, w)) - corner(own)) += element.stiffness(vertex, w);
      }
    }
    return stencil;
  }
};

}  // namespace detail

/// The Laplacian with linear tetrahedra on size^3 randomly displaced nodes in Morton order, fixed all around.
/// Collective.
template <DeviceType Device = DefaultDevice>
Problem<Device> tets(int size, const Communicator& communicator = {}, const Context<Device>& context = {}) {
  detail::require_size("tets", size);
  const detail::Grid nodes{{{size, size, size}}};
  return detail::discretize(detail::JitteredTetrahedra{{nodes}}, communicator, context);
}

}  // namespace spargo::gallery
