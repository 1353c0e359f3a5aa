#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <support/host_matrix.hpp>
#include <vector>

// Matrices that multigrid was not designed around.

namespace test {

/// The same system with its unknowns in a random order.
inline HostMatrix<> shuffled(const HostMatrix<>& A) {
  std::vector<int> place(A.size());
  std::iota(place.begin(), place.end(), 0);
  std::sort(place.begin(), place.end(), [](int a, int b) { return spargo::hash64(a) < spargo::hash64(b); });
  HostMatrix<> B(A.size());
  for (int i = 0; i < A.size(); ++i) {
    for (const auto& [j, value] : A.rows[i]) B(place[i], place[j]) = value;
  }
  return B;
}

/// Mass, stiffness and mixed matrices of Lagrange polynomials on equally spaced nodes in [0, 1].
struct Interval {
  std::vector<std::vector<double>> mass, stiffness, mixed;

  explicit Interval(int order) : mass(order + 1, std::vector<double>(order + 1)), stiffness(mass), mixed(mass) {
    const auto shape = [&](int a, double x) {
      std::array<double, 2> value_and_slope = {1, 0};
      for (int c = 0; c <= order; ++c) {
        const auto [value, slope] = value_and_slope;
        if (c != a)
          value_and_slope = {value * (order * x - c) / (a - c), (slope * (order * x - c) + value * order) / (a - c)};
      }
      return value_and_slope;
    };
    constexpr int points = 2000;
    for (int q = 0; q < points; ++q) {
      for (int k = 0; k < (order + 1) * (order + 1); ++k) {
        const int a = k / (order + 1);
        const int b = k % (order + 1);
        const auto u = shape(a, (q + 0.5) / points);
        const auto v = shape(b, (q + 0.5) / points);
        mass[a][b] += u[0] * v[0] / points;
        stiffness[a][b] += u[1] * v[1] / points;
        mixed[a][b] += u[1] * v[0] / points;
      }
    }
  }
};

/// Square elements of any order for diffusion of strength 1 along `angle` and `across` across it, times
/// `coefficient(cell x, cell y)`. The boundary nodes are fixed and left out.
template <class Coefficient>
HostMatrix<> quadrilaterals(int cells, int order, double angle, double across, const Coefficient& coefficient) {
  const auto& [M, K, G] = Interval(order);
  const double c = std::cos(angle);
  const double s = std::sin(angle);
  const int m = cells * order - 1;
  const int p = order + 1;
  HostMatrix<> A(m * m);
  for (int cell = 0; cell < cells * cells; ++cell) {
    const auto node = [&](int a) {
      const int x = cell % cells * order + a % p - 1;
      const int y = cell / cells * order + a / p - 1;
      return std::min(x, y) < 0 || std::max(x, y) >= m ? -1 : y * m + x;
    };
    for (int k = 0; k < p * p * p * p; ++k) {
      const int a = k / (p * p);
      const int b = k % (p * p);
      if (node(a) < 0 || node(b) < 0) continue;
      const auto [ax, ay, bx, by] = std::array{a % p, a / p, b % p, b / p};
      A(node(a), node(b)) +=
          coefficient(cell % cells, cell / cells) *
          ((c * c + across * s * s) * K[ax][bx] * M[ay][by] + (s * s + across * c * c) * M[ax][bx] * K[ay][by] +
           (1 - across) * c * s * (G[ax][bx] * G[by][ay] + G[bx][ax] * G[ay][by]));
    }
  }
  return A;
}

inline HostMatrix<> quadrilaterals(int cells, int order, double angle = 0, double across = 1) {
  return quadrilaterals(cells, order, angle, across, [](int /*x*/, int /*y*/) { return 1.0; });
}

/// Stiff islands of eight by eight cells in a soft sea.
inline HostMatrix<> islands(int cells, double contrast) {
  return quadrilaterals(cells, 1, 0, 1, [=](int x, int y) {
    return x / 8 % 2 == 1 && y / 8 % 2 == 1 && std::max(x, y) < cells - 8 ? contrast : 1.0;
  });
}

/// Makes identity rows where `is_fixed(i)`, and leaves their columns as they are.
template <class Predicate>
HostMatrix<> with_identity_rows(HostMatrix<> A, const Predicate& is_fixed) {
  for (int i = 0; i < A.size(); ++i) {
    if (is_fixed(i)) A.rows[i] = {{i, 1.0}};
  }
  return A;
}

/// Ties each of the first few unknowns to every `stride`-th other, as a well or a constraint does.
inline HostMatrix<> with_hubs(HostMatrix<> A, int hubs, int stride, double weight) {
  for (int hub = 0; hub < hubs; ++hub) {
    for (int j = hubs + hub; j < A.size(); j += stride) {
      A(hub, j) = A(j, hub) -= weight;
      A(hub, hub) += weight;
      A(j, j) += weight;
    }
  }
  return A;
}

inline HostMatrix<> shifted(HostMatrix<> A, double shift) {
  for (int i = 0; i < A.size(); ++i) A(i, i) += shift;
  return A;
}

/// Gives every row the sum zero, so that constants are the null space.
inline HostMatrix<> floating(HostMatrix<> A) {
  const std::vector<double> sums = A * std::vector<double>(A.size(), 1);
  for (int i = 0; i < A.size(); ++i) A(i, i) -= sums[i];
  return A;
}

inline HostMatrix<> negated(HostMatrix<> A) {
  A.scale(-1);
  return A;
}

/// A network in which each node links to a few earlier ones, and to the earliest most often.
inline HostMatrix<> scale_free_network(int n) {
  HostMatrix<> A(n);
  for (int k = 3; k < 3 * n; ++k) {
    const int i = k / 3;
    const auto j = static_cast<int>(i * std::pow(spargo::uniform(9, k), 2));
    const double weight = std::pow(100.0, spargo::uniform(10, k));
    A(i, j) = A(j, i) -= weight;
    A(i, i) += weight;
    A(j, j) += weight;
  }
  A(0, 0) += 1;
  return A;
}

}  // namespace test
