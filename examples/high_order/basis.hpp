#pragma once

#include <array>
#include <cmath>

namespace high_order {

/// The Lagrange polynomial on `points` that is 1 at point j, at x.
template <std::size_t N>
double lagrange(const std::array<double, N>& points, std::size_t j, double x) {
  double value = 1;
  for (std::size_t m = 0; m < N; ++m) value *= m == j ? 1 : (x - points[m]) / (points[j] - points[m]);
  return value;
}

/// Its derivative.
template <std::size_t N>
double lagrange_slope(const std::array<double, N>& points, std::size_t j, double x) {
  double slope = 0;
  for (std::size_t k = 0; k < N; ++k) {
    double term = k == j ? 0 : 1 / (points[j] - points[k]);
    for (std::size_t m = 0; m < N; ++m) term *= m == j || m == k ? 1 : (x - points[m]) / (points[j] - points[m]);
    slope += term;
  }
  return slope;
}

/// Gauss-Lobatto nodes, and Gauss points with their weights, on [0, 1].
template <int Degree>
struct Rule {
  std::array<double, Degree + 1> nodes, points, weights;
};

template <int Degree>
requires(Degree >= 1 && Degree <= 3) Rule<Degree> rule() {
  if constexpr (Degree == 1) {
    const double g = std::sqrt(1.0 / 3) / 2;
    return {{0, 1}, {0.5 - g, 0.5 + g}, {0.5, 0.5}};
  } else if constexpr (Degree == 2) {
    const double g = std::sqrt(0.6) / 2;
    return {{0, 0.5, 1}, {0.5 - g, 0.5, 0.5 + g}, {5.0 / 18, 8.0 / 18, 5.0 / 18}};
  } else {
    const double node = std::sqrt(0.2) / 2;
    const double in = std::sqrt((3 - 2 * std::sqrt(1.2)) / 7) / 2;
    const double out = std::sqrt((3 + 2 * std::sqrt(1.2)) / 7) / 2;
    const double w = (18 + std::sqrt(30.0)) / 72;
    return {{0, 0.5 - node, 0.5 + node, 1}, {0.5 - out, 0.5 - in, 0.5 + in, 0.5 + out}, {0.5 - w, w, w, 0.5 - w}};
  }
}

/// The one-dimensional tables of an element, which kernels take by value.
template <int Degree, class Scalar>
struct Basis {
  static constexpr int n = Degree + 1;
  double nodes[n] = {};
  double points[n] = {};
  double weights[n] = {};
  Scalar values[n][n] = {};      ///< of the function of node j at Gauss point i
  Scalar slopes[n][n] = {};      ///< its derivative there
  Scalar derivative[n][n] = {};  ///< from values to derivatives, both at the Gauss points

  Basis() {
    const Rule<Degree> r = rule<Degree>();
    for (int i = 0; i < n; ++i) {
      nodes[i] = r.nodes[i];
      points[i] = r.points[i];
      weights[i] = r.weights[i];
      for (int j = 0; j < n; ++j) {
        values[i][j] = static_cast<Scalar>(lagrange(r.nodes, j, r.points[i]));
        slopes[i][j] = static_cast<Scalar>(lagrange_slope(r.nodes, j, r.points[i]));
        derivative[i][j] = static_cast<Scalar>(lagrange_slope(r.points, j, r.points[i]));
      }
    }
  }
};

}  // namespace high_order
