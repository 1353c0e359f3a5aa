#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/sparse/coo_assembler.hpp>

#include "element_kernel.hpp"

namespace high_order {

/// The map at a Gauss point, with its determinant times the quadrature weight.
template <int Degree, class Scalar>
KOKKOS_FUNCTION Mapping at_gauss_point(const Mesh& mesh, const Basis<Degree, Scalar>& basis, int element, int point) {
  const Cell q = digits(point, Degree + 1);
  Mapping m = mesh.map(element, {basis.points[q[0]], basis.points[q[1]], basis.points[q[2]]});
  m.determinant *= basis.weights[q[0]] * basis.weights[q[1]] * basis.weights[q[2]];
  return m;
}

/// The symmetric matrix that turns a gradient on the reference element into a weighted flux, at every Gauss point.
template <int Degree, class Scalar>
spargo::Array<Scalar> make_geometry(const Space<Degree, Scalar>& space) {
  constexpr int points = Space<Degree, Scalar>::nodes;
  const spargo::Array<Scalar> geometry(space.context(), "geometry", 6 * space.slots());
  const Basis<Degree, Scalar> basis;
  const Mesh mesh = space.mesh();
  Scalar* g = geometry.data();
  spargo::for_each(
      space.context(), "high_order::geometry", space.slots(),
      KOKKOS_LAMBDA(std::int64_t k) {
        const auto slot = Slot<points>::at(k);
        const Mapping m = at_gauss_point(mesh, basis, slot.element, slot.item);
        for (int a = 0, entry = 0; a < 3; ++a) {
          for (int b = a; b < 3; ++b, ++entry) {
            double sum = 0;
            for (int c = 0; c < 3; ++c) sum += m.inverse[a][c] * m.inverse[b][c];
            g[Slot<6 * points>{slot.element, entry * points + slot.item}.position()] = Scalar(m.determinant * sum);
          }
        }
      },
      64);
  return geometry;
}

/// Entry (i, j) of the matrix of an element, by plain quadrature.
template <int Degree, class Scalar>
struct ElementMatrix {
  static constexpr int n = Degree + 1;
  Basis<Degree, Scalar> basis;
  const Scalar* geometry;

  KOKKOS_FORCEINLINE_FUNCTION Scalar operator()(int element, int i, int j) const {
    const Scalar* g = geometry + Slot<6 * n * n * n>{element, 0}.position();
    Scalar sum = 0;
    for (int c = 0; c < n; ++c) {
      for (int b = 0; b < n; ++b) {
        for (int a = 0; a < n; ++a, g += lanes) {
          const Kokkos::Array<Scalar, 3> left = gradient(digits(i, n), a, b, c);
          Kokkos::Array<Scalar, 3> right = gradient(digits(j, n), a, b, c);
          ElementKernel<Degree, Scalar>::to_flux(g, right[0], right[1], right[2]);
          sum += left[0] * right[0] + left[1] * right[1] + left[2] * right[2];
        }
      }
    }
    return sum;
  }

  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Kokkos::Array<Scalar, 3> gradient(Cell node, int a, int b, int c) const {
    const auto& B = basis.values;
    const auto& S = basis.slopes;
    return {S[a][node[0]] * (B[b][node[1]] * B[c][node[2]]), B[a][node[0]] * (S[b][node[1]] * B[c][node[2]]),
            B[a][node[0]] * (B[b][node[1]] * S[c][node[2]])};
  }
};

/// The stiffness operator of -div grad u, without its matrix. It is a `spargo::Operator`.
template <int Degree, class Scalar>
class Laplace {
 public:
  using scalar_type = Scalar;
  using device_type = spargo::DefaultDevice;
  using vector_type = spargo::Vector<Scalar>;

  Laplace(const Mesh& mesh, const spargo::Communicator& communicator, const spargo::Context<>& context)
      : space_(mesh, communicator, context.pooled()), geometry_(make_geometry(space_)) {}

  [[nodiscard]] const Space<Degree, Scalar>& space() const { return space_; }
  [[nodiscard]] const spargo::Context<>& context() const { return space_.context(); }
  [[nodiscard]] const spargo::Layout& row_layout() const { return space_.layout(); }
  [[nodiscard]] const spargo::Layout& column_layout() const { return space_.layout(); }

  void apply(const vector_type& x, const vector_type& y) const {
    using Kernel = ElementKernel<Degree, Scalar>;
    spargo::for_each_team(context(), "high_order::apply",
                          {space_.mesh().batches(), Kernel::threads, Kernel::scratch_bytes},
                          Kernel{basis_, geometry_.data(), space_.read(x), space_.contributions()});
    space_.assemble(y);
  }

  [[nodiscard]] vector_type diagonal() const {
    const ElementMatrix<Degree, Scalar> entry{basis_, geometry_.data()};
    Scalar* out = space_.contributions();
    spargo::for_each(
        context(), "high_order::diagonal", space_.slots(),
        KOKKOS_LAMBDA(std::int64_t k) {
          const auto slot = Slot<nodes>::at(k);
          out[k] = entry(slot.element, slot.item, slot.item);
        },
        4 * nodes);
    const auto result = vector_type::uninitialized(row_layout(), context());
    space_.assemble(result);
    return result;
  }

  /// The same operator as a stored matrix.
  [[nodiscard]] spargo::CrsMatrix<Scalar> matrix() const {
    const std::int64_t count = nodes * space_.slots();
    const spargo::Array<GlobalIndex> rows(context(), "rows", count);
    const spargo::Array<GlobalIndex> columns(context(), "columns", count);
    const spargo::Array<Scalar> values(context(), "values", count);
    const ElementMatrix<Degree, Scalar> entry{basis_, geometry_.data()};
    const Mesh mesh = space_.mesh();
    GlobalIndex* row = rows.data();
    GlobalIndex* column = columns.data();
    Scalar* value = values.data();
    spargo::for_each(
        context(), "high_order::element_matrices", count,
        KOKKOS_LAMBDA(std::int64_t k) {
          const auto slot = Slot<nodes * nodes>::at(k);
          row[k] = unknown_of<Degree>(mesh, slot.element, slot.item / nodes);
          column[k] = unknown_of<Degree>(mesh, slot.element, slot.item % nodes);
          value[k] = entry(slot.element, slot.item / nodes, slot.item % nodes);
        },
        4 * nodes);
    return spargo::CooAssembler<Scalar>(row_layout(), row_layout(), rows, columns, context()).assemble(values);
  }

 private:
  static constexpr int nodes = Space<Degree, Scalar>::nodes;

  Basis<Degree, Scalar> basis_;
  Space<Degree, Scalar> space_;
  spargo::Array<Scalar> geometry_;
};

}  // namespace high_order
