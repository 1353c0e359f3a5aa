#pragma once

#include <Kokkos_Core.hpp>

#include "laplace.hpp"

namespace high_order {

/// A function that vanishes on the boundary of the unit cube. Minus its Laplacian is 6 pi^2 times itself.
KOKKOS_INLINE_FUNCTION double exact_solution(const Point& x) {
  constexpr double pi = Kokkos::numbers::pi;
  return Kokkos::sin(pi * x[0]) * Kokkos::sin(2 * pi * x[1]) * Kokkos::sin(pi * x[2]);
}

/// The right-hand side that belongs to `exact_solution`.
template <int Degree>
spargo::Vector<double> load_vector(const Space<Degree, double>& space) {
  constexpr int n = Degree + 1;
  constexpr int nodes = n * n * n;
  const Basis<Degree, double> basis;
  const Mesh mesh = space.mesh();
  double* out = space.contributions();
  for_each_element(
      mesh, space.context(), "high_order::load", KOKKOS_LAMBDA(int element) {
        double sums[nodes] = {};
        for (int point = 0; point < nodes; ++point) {
          const Mapping m = at_gauss_point(mesh, basis, element, point);
          const double load = 6 * Kokkos::numbers::pi * Kokkos::numbers::pi * exact_solution(m.x) * m.determinant;
          const Cell q = digits(point, n);
          for (int node = 0; node < nodes; ++node) {
            const Cell i = digits(node, n);
            sums[node] += load * basis.values[q[0]][i[0]] * basis.values[q[1]][i[1]] * basis.values[q[2]][i[2]];
          }
        }
        for (int node = 0; node < nodes; ++node) out[Slot<nodes>{element, node}.position()] = sums[node];
      });
  const spargo::Vector<double> b(space.layout(), space.context());
  space.assemble(b);
  return b;
}

/// The largest difference between x and `exact_solution` at the nodes. Collective.
template <int Degree>
double largest_error(const Space<Degree, double>& space, const spargo::Vector<double>& x) {
  const Basis<Degree, double> basis;
  const Mesh mesh = space.mesh();
  const NodeValues<double> found = space.read(x);
  const auto local = spargo::reduce<spargo::Largest<double>>(
      space.context(), "high_order::error", space.slots(), KOKKOS_LAMBDA(std::int64_t k) {
        const auto slot = Slot<Space<Degree, double>::nodes>::at(k);
        const Cell i = digits(slot.item, Degree + 1);
        const Point at = mesh.map(slot.element, {basis.nodes[i[0]], basis.nodes[i[1]], basis.nodes[i[2]]}).x;
        return spargo::Largest<double>{found.unknowns[k] < 0 ? 0 : Kokkos::abs(found(k) - exact_solution(at))};
      });
  return x.communicator().max(local.value);
}

}  // namespace high_order
