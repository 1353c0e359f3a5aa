#pragma once

#include <array>
#include <cmath>
#include <support/host_matrix.hpp>
#include <utility>
#include <vector>

namespace test {

/// A lattice of pin-jointed bars between all neighbouring nodes, in two or three dimensions. Rigid motions stretch no
/// bar. Zeros are not stored, so its blocks are not whole.
struct Truss {
  int dimension;
  std::vector<double> coordinates;
  HostMatrix<> A;

  Truss(int axes, std::array<int, 3> extent) : dimension(axes), A(axes * extent[0] * extent[1] * extent[2]) {
    const int nodes = A.size() / axes;
    const auto point = [&](int n) {
      return std::array{n % extent[0], n / extent[0] % extent[1], n / extent[0] / extent[1]};
    };
    for (int a = 0; a < nodes; ++a) {
      for (int axis = 0; axis < axes; ++axis) coordinates.push_back(point(a)[axis]);
      for (int b = std::max(0, a - extent[0] * (axes == 2 ? 1 : extent[1] + 1) - 1); b < a; ++b) {
        std::array<int, 3> step{};
        for (int axis = 0; axis < 3; ++axis) step[axis] = point(b)[axis] - point(a)[axis];
        if (std::ranges::all_of(step, [](int s) { return std::abs(s) <= 1; })) add_bar(a, b, step);
      }
    }
  }

  /// Makes an identity row and column of one unknown.
  void fix(int row) {
    for (const auto& entry : std::exchange(A.rows[row], {})) A.rows[entry.first].erase(row);
    A(row, row) = 1;
  }

  /// Fixes the nodes at x = 0.
  Truss& clamp() {
    for (int i = 0; i < A.size(); ++i) {
      if (coordinates[i - i % dimension] == 0) fix(i);
    }
    return *this;
  }

 private:
  void add_bar(int a, int b, std::array<int, 3> step) {
    const double length = std::hypot(step[0], step[1], step[2]);
    for (int r = 0; r < dimension; ++r) {
      for (int c = 0; c < dimension; ++c) {
        const double stiffness = step[r] * step[c] / std::pow(length, 3);
        if (stiffness == 0) continue;
        for (const int from : {a, b}) {
          for (const int to : {a, b})
            A(from * dimension + r, to * dimension + c) += from == to ? stiffness : -stiffness;
        }
      }
    }
  }
};

}  // namespace test
