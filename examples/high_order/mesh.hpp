#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/parallel/layout.hpp>

namespace high_order {

using spargo::GlobalIndex;
using Point = Kokkos::Array<double, 3>;
using Cell = Kokkos::Array<int, 3>;

/// Data of elements is stored in batches of this many, element fastest. That coalesces on a GPU and vectorises on a
/// CPU.
inline constexpr int lanes = 16;

/// Item `item` of element `element`, and its position in an array with `Items` items for each element.
template <int Items, int Lanes = lanes>
struct Slot {
  int element;
  int item;

  KOKKOS_FORCEINLINE_FUNCTION static Slot at(std::int64_t position) {
    const auto row = static_cast<int>(position / Lanes);
    return {row / Items * Lanes + static_cast<int>(position % Lanes), row % Items};
  }
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION std::int64_t position() const {
    return (std::int64_t{element / Lanes} * Items + item) * Lanes + element % Lanes;
  }
};

/// The three digits of a number in base n, lowest first.
KOKKOS_FORCEINLINE_FUNCTION Cell digits(int number, int n) { return {number % n, number / n % n, number / (n * n)}; }

/// A point of the mesh, and the map from the reference element there.
struct Mapping {
  Point x;
  double determinant;
  double inverse[3][3];  ///< of the Jacobian matrix
};

/// A rank's layers of a mesh of the unit cube, whose inside is pushed along the diagonal.
struct Mesh {
  int size;  ///< the elements along an edge
  int first_layer;
  int layers;

  Mesh(int elements_per_edge, const spargo::Communicator& communicator)
      : size(elements_per_edge),
        first_layer(static_cast<int>(spargo::Layout::even(communicator, size).first())),
        layers(spargo::Layout::even(communicator, size).local_size()) {}

  [[nodiscard]] KOKKOS_FUNCTION int elements() const { return size * size * layers; }
  [[nodiscard]] int batches() const { return (elements() + lanes - 1) / lanes; }

  [[nodiscard]] KOKKOS_FUNCTION Cell cell(int element) const {
    Cell found = digits(element, size);
    found[2] += first_layer;
    return found;
  }

  [[nodiscard]] KOKKOS_FUNCTION Mapping map(int element, const Point& reference) const {
    constexpr double pi = Kokkos::numbers::pi;
    constexpr double amplitude = 0.1;
    Mapping m{};
    Point sine{};
    Point cosine{};
    for (int a = 0; a < 3; ++a) {
      m.x[a] = (cell(element)[a] + reference[a]) / size;
      sine[a] = Kokkos::sin(pi * m.x[a]);
      cosine[a] = Kokkos::cos(pi * m.x[a]);
    }
    Point slope{};
    for (int a = 0; a < 3; ++a) {
      m.x[a] += amplitude * sine[0] * sine[1] * sine[2];
      slope[a] = amplitude * pi * cosine[a] * sine[(a + 1) % 3] * sine[(a + 2) % 3];
    }
    // The Jacobian matrix is (I + ones slope') / size, which the Sherman-Morrison formula inverts.
    const double stretch = 1 + slope[0] + slope[1] + slope[2];
    m.determinant = stretch / (1.0 * size * size * size);
    for (int a = 0; a < 3; ++a) {
      for (int b = 0; b < 3; ++b) m.inverse[a][b] = size * ((a == b ? 1 : 0) - slope[b] / stretch);
    }
    return m;
  }
};

/// The unknown of a node of an element, or -1 on the boundary, where the solution is zero. An element owns the nodes
/// that are not on its three lower faces.
template <int Degree>
KOKKOS_FUNCTION GlobalIndex unknown_of(const Mesh& mesh, int element, int node) {
  if (element >= mesh.elements()) return -1;  // it only fills the last batch
  const int inner = Degree * mesh.size - 1;
  GlobalIndex index = 0;
  for (int a = 2; a >= 0; --a) {
    const int i = Degree * mesh.cell(element)[a] + digits(node, Degree + 1)[a] - 1;
    if (i < 0 || i >= inner) return -1;
    index = index * inner + i;
  }
  return index;
}

}  // namespace high_order
