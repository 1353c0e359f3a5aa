#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/dense/multi_vector.hpp>

namespace spargo {
namespace detail {

/// For each of the `block_size` unknowns of a node, the vector that is 1 in it and 0 in the others.
template <class Scalar, class Device>
SPARGO_LAUNCHER MultiVector<Scalar, Device> component_constants(const Layout& layout, int block_size,
                                                                const Context<Device>& context) {
  const MultiVector<Scalar, Device> constants(layout, block_size, context);
  const GlobalIndex first = layout.first();
  for (int c = 0; c < block_size; ++c) {
    Scalar* value = constants[c].data();
    for_each(
        context, "spargo::component_constants", layout.local_size(),
        KOKKOS_LAMBDA(int i) { value[i] = (first + i) % block_size == c ? 1 : 0; });
  }
  return constants;
}

/// The upper bounds of some points along three axes, and their negated lower bounds.
struct BoundingBox {
  Largest<double> side[6];

  KOKKOS_FORCEINLINE_FUNCTION void operator+=(const BoundingBox& other) {
    for (int k = 0; k < 6; ++k) side[k] += other.side[k];
  }
};

/// Coordinates moved to the centre of their bounding box, and scaled into [-1, 1].
template <class Real>
struct CentredPoints {
  const Real* coordinates;
  int dimension;
  double centre[3] = {};
  double radius = 0;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(int node, int axis) const {
    return radius > 0 ? (coordinates[node * dimension + axis] - centre[axis]) / radius : 0;
  }
};

/// Collective.
template <class Real, class Device>
SPARGO_LAUNCHER CentredPoints<Real> centre_points(const Vector<Real, Device>& coordinates, int dimension) {
  const Real* coordinate = coordinates.data();
  const auto own = reduce<BoundingBox>(
      coordinates.context(), "spargo::bounding_box", coordinates.local_size() / dimension, KOKKOS_LAMBDA(int node) {
        BoundingBox box;
        for (int axis = 0; axis < 3; ++axis) {
          box.side[axis].value = axis < dimension ? coordinate[node * dimension + axis] : 0;
          box.side[axis + 3].value = -box.side[axis].value;
        }
        return box;
      });
  double sides[6];
  std::ranges::transform(own.side, sides, &Largest<double>::value);
  coordinates.communicator().max_each(sides);
  CentredPoints<Real> points{coordinate, dimension};
  for (int axis = 0; axis < dimension; ++axis) {
    points.centre[axis] = sides[axis] / 2 - sides[axis + 3] / 2;
    points.radius = std::max(points.radius, sides[axis] / 2 + sides[axis + 3] / 2);
  }
  return points;
}

/// `rigid_body_modes` for a matrix of any scalar type.
template <class Scalar, class Real, class Device>
SPARGO_LAUNCHER MultiVector<Scalar, Device> rigid_motions(const Vector<Real, Device>& coordinates, int dimension) {
  if (dimension != 2 && dimension != 3) fail("rigid_body_modes: the dimension is {}, but must be 2 or 3", dimension);
  const Layout layout = coordinates.layout().scaled(dimension, dimension);
  if (const auto row = first_non_finite(coordinates))
    fail("rigid_body_modes: a coordinate of node {} is a NaN or an infinity", *row / dimension);
  const Context<Device>& context = coordinates.context();
  const CentredPoints<Real> points = centre_points(coordinates, dimension);
  MultiVector<Scalar, Device> modes;
  for (int m = 0; m < dimension * (dimension + 1) / 2; ++m) {
    modes.push_back(Vector<Scalar, Device>::uninitialized(layout, context));
    Scalar* mode = modes[m].data();
    const int from = m % dimension;  // a rotation turns this axis towards the next
    const int to = (from + 1) % dimension;
    for_each(
        context, "spargo::rigid_body_modes", layout.local_size(), KOKKOS_LAMBDA(int i) {
          const int node = i / dimension;
          const int axis = i % dimension;
          const double turn = axis == from ? -points(node, to) : axis == to ? points(node, from) : 0;
          mode[i] = Scalar(static_cast<Real>(m >= dimension ? turn : axis == m ? 1 : 0));
        });
  }
  if (!context.is_pooled()) context.fence();  // the modes may be used next on another instance
  return modes;
}

}  // namespace detail

/// The translations and then the rotations of a solid: three vectors in two dimensions, six in three. `coordinates`
/// are interleaved like the displacements. Rotations are about the centre of the solid and at most 1 in size, wherever
/// it lies. Collective.
template <RealScalar Real, DeviceType Device>
MultiVector<Real, Device> rigid_body_modes(const Vector<Real, Device>& coordinates, int dimension = 3) {
  return detail::rigid_motions<Real>(coordinates, dimension);
}

/// The same from a view of any layout, with a row for each of this rank's nodes and a column for each axis.
template <class View, class Real = typename View::non_const_value_type,
          class Device = Kokkos::Device<typename View::execution_space, typename View::memory_space>>
requires(Kokkos::is_view_v<View>&& View::rank() ==
         2) MultiVector<Real, Device> rigid_body_modes(const View& coordinates, const Communicator& communicator = {},
                                                       const Context<Device>& context = {}) {
  const auto columns = static_cast<int>(coordinates.extent(1));
  const Layout layout = Layout::from_local_size(communicator, static_cast<GlobalIndex>(coordinates.size()));
  const auto interleaved = Vector<Real, Device>::uninitialized(layout, context);
  Kokkos::deep_copy(
      context.space(),
      Kokkos::View<Real**, Kokkos::LayoutRight, Device>(interleaved.data(), coordinates.extent(0), columns),
      coordinates);
  // A rank without nodes may well have a view without columns.
  return rigid_body_modes(interleaved, static_cast<int>(communicator.max(columns)));
}

}  // namespace spargo
