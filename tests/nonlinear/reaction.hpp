#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <spargo/krylov/gmres.hpp>
#include <spargo/precond/jacobi.hpp>
#include <spargo/sparse/for_each_row.hpp>
#include <support/host_matrix.hpp>
#include <type_traits>
#include <vector>

namespace test {

enum class Law : std::uint8_t { linear, square, cube, log, arctangent, bistable };

/// g(x) and g'(x).
template <class Scalar>
KOKKOS_FUNCTION Kokkos::Array<Scalar, 2> react(Law law, Scalar x) {
  const Scalar one = 1;
  switch (law) {
    case Law::square: return {x * x, x + x};
    case Law::cube: return {x * x * x, Scalar(3) * x * x};
    case Law::log: return {Kokkos::log(x), one / x};
    case Law::arctangent: return {Kokkos::atan(x), one / (one + x * x)};
    case Law::bistable: return {x * x * x - x, Scalar(3) * x * x - one};
    default: return {x, one};
  }
}

template <class Scalar>
SPARGO_LAUNCHER void add_reaction(Law law, const spargo::Vector<Scalar>& x, const spargo::Vector<Scalar>& b,
                                  const spargo::Vector<Scalar>& f) {
  const Scalar* xs = x.data();
  const Scalar* bs = b.data();
  Scalar* fs = f.data();
  spargo::for_each(
      f.context(), "test::reaction", f.local_size(), KOKKOS_LAMBDA(int i) { fs[i] += react(law, xs[i])[0] - bs[i]; });
}

template <class Scalar>
SPARGO_LAUNCHER void add_slopes(Law law, const spargo::Vector<Scalar>& x, const spargo::CrsMatrix<Scalar>& A,
                                const spargo::CrsMatrix<Scalar>& J) {
  using Row = spargo::Row<Scalar, int>;
  const Scalar* xs = x.data();
  Scalar* values = J.values().data();
  spargo::for_each_row(
      A, "test::slopes", KOKKOS_LAMBDA(int i, const Row& row) {
        for (int k = 0; k < row.length; ++k)
          values[row.start + k] = row.values[k] + (row.column(k) == i ? react(law, xs[i])[1] : Scalar(0));
      });
}

/// F(x) = A x + g(x) - b, with g applied to each entry.
template <class Scalar = double>
struct Reaction {
  using vector_type = spargo::Vector<Scalar>;
  using Matrix = spargo::CrsMatrix<Scalar>;

  Law law;
  Matrix A;
  vector_type b;
  bool makes_new_matrices = false;
  Matrix J{A.pattern()};

  /// On a chain of n points, with A = diffusion (-1, 2, -1).
  Reaction(Law which, int n, Scalar diffusion, Scalar source)
      : law(which), A(chain(n, diffusion)), b(constant(source)) {}

  static Matrix chain(int n, Scalar diffusion) {
    HostMatrix<Scalar> host = laplacian_1d<Scalar>(n);
    host.scale(diffusion);
    return on_device(host);
  }

  [[nodiscard]] vector_type constant(Scalar value) const {
    const vector_type x(A.row_layout(), A.context());
    fill(x, value);
    return x;
  }

  void residual(const vector_type& x, const vector_type& f) const {
    A.apply(x, f);
    add_reaction(law, x, b, f);
  }

  Matrix jacobian(const vector_type& x) {
    if (makes_new_matrices) J = Matrix(A.pattern());
    add_slopes(law, x, A, J);
    return J;
  }
};

/// Makes the linear solver of most tests.
struct JacobiGmres {
  template <class Matrix>
  auto operator()(const Matrix& J) const {
    return spargo::Gmres(J, spargo::Jacobi(J));
  }
};

/// The largest distance of an entry of x from `value`; infinite for a NaN.
template <class Scalar>
double distance(const spargo::Vector<Scalar>& x, std::type_identity_t<Scalar> value) {
  double largest = 0;
  for (const Scalar entry : whole(x))
    largest = spargo::is_finite(entry) ? std::max(largest, spargo::magnitude(entry - value)) : HUGE_VAL;
  return largest;
}

/// The norm of L(n) x + x^3 - b, on the host.
template <class Scalar>
double cubic_residual(const spargo::Vector<Scalar>& x, Scalar b) {
  const std::vector<Scalar> xs = whole(x);
  const std::vector<Scalar> Ax = laplacian_1d<Scalar>(static_cast<int>(xs.size())) * xs;
  double norm = 0;
  for (std::size_t i = 0; i < xs.size(); ++i)
    norm = std::hypot(norm, spargo::magnitude(Ax[i] + xs[i] * xs[i] * xs[i] - b));
  return norm;
}

}  // namespace test
