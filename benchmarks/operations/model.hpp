#pragma once

#include <cmath>
#include <spargo/dense/multi_vector.hpp>
#include <spargo/gallery/discretize.hpp>
#include <string_view>

namespace operations {

using namespace spargo;
using gallery::detail::Point;

/// Diffusion on 19 points, with a coefficient that jumps from node to node. No kernel was tuned on it.
template <int Unknowns>
struct NineteenPoints {
  static constexpr int unknowns = Unknowns;
  gallery::detail::Grid nodes;

  KOKKOS_FUNCTION static int squared_length(Point s) { return s[0] * s[0] + s[1] * s[1] + s[2] * s[2]; }
  KOKKOS_FUNCTION static bool couples(Point step) { return squared_length(step) < 3; }
  [[nodiscard]] KOKKOS_FUNCTION double coefficient(Point node) const { return 1 + 9 * uniform(7, nodes.number(node)); }

  [[nodiscard]] KOKKOS_FUNCTION gallery::detail::Stencil<Unknowns> row(Point node, int unknown) const {
    gallery::detail::Stencil<Unknowns> stencil;
    for (int k = 0; k < gallery::detail::steps; ++k) {
      const Point step = gallery::detail::nth_step(k);
      if (!couples(step) || squared_length(step) == 0) continue;
      const double weight = coefficient(node) * coefficient(node + step) / squared_length(step);
      for (int u = 0; u < Unknowns; ++u) {
        stencil(step, u) = u == unknown ? -weight : -weight / 4;
        stencil(Point{}, u) -= stencil(step, u);
      }
    }
    return stencil;
  }
};

template <class Scalar, int Unknowns = 1>
SPARGO_LAUNCHER CrsMatrix<Scalar> make_matrix(int size, const Communicator& ranks) {
  const NineteenPoints<Unknowns> model{{{{size, size, size}}}};
  const CrsMatrix<double> exact = gallery::detail::discretize(model, ranks, Context<>()).A;
  const CrsMatrix<Scalar> A(exact.pattern());
  const double* from = exact.values().data();
  Scalar* to = A.values().data();
  for_each(
      A.context(), "convert", A.values().size(), KOKKOS_LAMBDA(std::int64_t k) { to[k] = Scalar(from[k]); });
  A.context().fence();
  return A;
}

template <class Scalar>
Vector<Scalar> random_vector(const Layout& layout, const Context<>& context, int seed = 0) {
  const Vector<Scalar> x(layout, context);
  fill_random(x, seed);
  return x;
}

/// Throws unless B multiplies as A does, so that no wrong matrix is timed.
template <class Scalar, class Other>
void require_equal(std::string_view who, const Other& B, const CrsMatrix<Scalar>& A) {
  const auto x = random_vector<Scalar>(A.row_layout(), A.context());
  const Vector<Scalar> y(A.row_layout(), A.context());
  const Vector<Scalar> expected(A.row_layout(), A.context());
  B.apply(x, y);
  A.apply(x, expected);
  axpy(-1, expected, y);
  const double error = norm(y) / norm(expected);
  if (std::isnan(error) || error > 100 * epsilon<Scalar>) fail("{} is wrong: its relative error is {:.1e}", who, error);
}

}  // namespace operations
