#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/core/error.hpp>
#include <spargo/core/scalar.hpp>
#include <string_view>

namespace spargo::gallery::detail {

/// A node or cell of a grid, or a step between two.
struct Point {
  int along[3] = {};

  KOKKOS_FUNCTION int& operator[](int axis) { return along[axis]; }
  KOKKOS_FUNCTION int operator[](int axis) const { return along[axis]; }
  KOKKOS_FUNCTION Point operator+(Point q) const { return {{along[0] + q[0], along[1] + q[1], along[2] + q[2]}}; }
  KOKKOS_FUNCTION Point operator-(Point q) const { return {{along[0] - q[0], along[1] - q[1], along[2] - q[2]}}; }
};

/// One of the eight corners of the unit cube. Bit d of `number` is its coordinate on axis d.
KOKKOS_INLINE_FUNCTION Point corner(int number) { return {{number % 2, number / 2 % 2, number / 4}}; }

/// A box of points, numbered with axis 0 running fastest.
struct Grid {
  Point extent;

  [[nodiscard]] KOKKOS_FUNCTION GlobalIndex size() const { return GlobalIndex{extent[0]} * extent[1] * extent[2]; }
  [[nodiscard]] KOKKOS_FUNCTION bool contains(Point p) const {
    return p[0] >= 0 && p[0] < extent[0] && p[1] >= 0 && p[1] < extent[1] && p[2] >= 0 && p[2] < extent[2];
  }
  [[nodiscard]] KOKKOS_FUNCTION GlobalIndex number(Point p) const {
    return (GlobalIndex{p[2]} * extent[1] + p[1]) * extent[0] + p[0];
  }
  [[nodiscard]] KOKKOS_FUNCTION Point point(GlobalIndex index) const {
    const GlobalIndex line = index / extent[0];
    return {
        {static_cast<int>(index % extent[0]), static_cast<int>(line % extent[1]), static_cast<int>(line / extent[1])}};
  }
};

/// A box of points, numbered along Morton's Z curve without gaps.
struct MortonGrid : Grid {
  [[nodiscard]] KOKKOS_FUNCTION GlobalIndex number(Point p) const {
    GlobalIndex before = 0;
    descend([&](int axis, int half, GlobalIndex lower_points) {
      const bool is_above = (p[axis] & half) != 0;
      if (is_above) before += lower_points;
      return is_above;
    });
    return before;
  }

  [[nodiscard]] KOKKOS_FUNCTION Point point(GlobalIndex index) const {
    Point p;
    descend([&](int axis, int half, GlobalIndex lower_points) {
      if (index < lower_points) return false;
      index -= lower_points;
      p[axis] += half;
      return true;
    });
    return p;
  }

  /// Walks down the octree, one axis at a time. `is_above(axis, half, points in the lower part)` chooses the way.
  template <class Choice>
  KOKKOS_FUNCTION void descend(const Choice& is_above) const {
    Grid box{extent};
    const auto widest = static_cast<unsigned>(extent[0] | extent[1] | extent[2]);
    for (auto half = static_cast<int>(Kokkos::bit_floor(widest)); half > 0; half /= 2) {
      for (int axis = 2; axis >= 0; --axis) {
        const int beyond = box.extent[axis] - half;
        if (beyond <= 0) continue;
        box.extent[axis] = half;
        if (is_above(axis, half, box.size())) box.extent[axis] = beyond;
      }
    }
  }
};

/// Refuses a size without cells, or with more unknowns than a `GlobalIndex` can count.
inline void require_size(std::string_view problem, int size) {
  constexpr int largest = 1 << 20;
  if (size < 2 || size > largest) fail("gallery::{}: the size must be from 2 to {}, not {}", problem, largest, size);
}

}  // namespace spargo::gallery::detail
