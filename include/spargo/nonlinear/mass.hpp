#pragma once

#include <Kokkos_Core.hpp>
#include <concepts>
#include <cstdint>
#include <optional>
#include <spargo/nonlinear/problem.hpp>
#include <spargo/nonlinear/progress.hpp>
#include <spargo/sparse/for_each_row.hpp>

// The M of M x' + F(x) = 0, for time steps and pseudo-time steps. It is what the problem's `mass()` returns, a vector
// with the diagonal or an operator, and the identity if there is no such member.

namespace spargo::detail {

/// y += a D x, where no `diagonal` stands for ones.
template <class Scalar, class Device>
SPARGO_LAUNCHER void add_diagonal_product(double a, const Scalar* diagonal, const Vector<Scalar, Device>& x,
                                          const Vector<Scalar, Device>& y) {
  const auto factor = static_cast<RealOf<Scalar>>(a);
  const Scalar* xs = x.data();
  Scalar* ys = y.data();
  for_each(
      y.context(), "spargo::mass::apply", y.local_size(),
      KOKKOS_LAMBDA(int i) { ys[i] += factor * (diagonal != nullptr ? diagonal[i] * xs[i] : xs[i]); });
}

/// B = A + a D, on the pattern of A. Collective.
template <CrsMatrixType Matrix>
SPARGO_LAUNCHER void shift_diagonal(const Matrix& A, double a, const typename Matrix::scalar_type* diagonal,
                                    const Matrix& B) {
  using Scalar = typename Matrix::scalar_type;
  const auto factor = static_cast<RealOf<Scalar>>(a);
  const auto rows = rows_of(A);
  Scalar* values = B.values().data();
  for_each(
      A.context(), "spargo::mass::copy", A.values().size(),
      KOKKOS_LAMBDA(std::int64_t k) { values[k] = rows.values[k]; });
  const auto missing = reduce<Smallest<int>>(
      A.context(), "spargo::mass::shift", A.local_rows(),
      KOKKOS_LAMBDA(int i) {
        const Scalar shift = factor * (diagonal != nullptr ? diagonal[i] : Scalar(1));
        const RowOf<Matrix> row = rows[i];
        int k = 0;
        while (k < row.length && row.column(k) != i) ++k;
        if (k < row.length) values[row.start + k] += shift;
        return k < row.length || shift == Scalar(0) ? Smallest<int>{} : Smallest<int>{i};
      },
      A.pattern().typical_row());
  A.communicator().collectively([&] {
    if (missing.found())
      fail("the Jacobian stores no diagonal entry in global row {}, to which a time step adds. Store a zero there",
           A.row_layout().first() + missing.value);
  });
}

/// The terms that the mass adds to a problem's residual and Jacobian.
template <NonlinearProblem Problem>
class MassTerms {
  using V = VectorOf<Problem>;
  using Scalar = typename V::scalar_type;
  using Jacobian = JacobianOf<Problem>;

  static constexpr bool is_operator = requires(Problem & problem, const V& x) { problem.mass().apply(x, x); };

 public:
  /// f += a M v.
  void add_product(Problem& problem, double a, const V& v, const V& f) {
    if constexpr (is_operator) {
      make_like(v, product_);
      problem.mass().apply(v, product_);
      add_diagonal_product<Scalar>(a, nullptr, product_, f);
    } else {
      add_diagonal_product(a, diagonal(problem, v), v, f);
    }
  }

  /// F'(x) + shift M. The problem's own matrix is left alone, since it may be one that is assembled only once.
  Jacobian shifted_jacobian(Problem& problem, const V& x, double shift) {
    if constexpr (requires { problem.jacobian(x, shift); }) {
      return problem.jacobian(x, shift);
    } else if constexpr (!is_operator && CrsMatrixType<Jacobian>) {
      const Jacobian J = problem.jacobian(x);
      if (J.communicator().any(!shifted_ || shifted_->indices().data() != J.indices().data())) {
        using Values = Array<Scalar, typename V::device_type>;
        shifted_.emplace(J.pattern(), Values(J.context().pooled(), "spargo::values", J.values().size()));
      }
      shift_diagonal(J, shift, diagonal(problem, x), *shifted_);
      return *shifted_;
    } else if constexpr (!is_operator && std::same_as<Jacobian, MatrixFree<Scalar, typename V::device_type>>) {
      const Jacobian J = problem.jacobian(x);
      const auto apply = [J, shift, mass = diagonal(problem, x)](const V& v, const V& y) {
        J.apply(v, y);
        add_diagonal_product(shift, mass, v, y);
      };
      return {J.row_layout(), apply, J.context()};
    } else {
      fail("a time step cannot add this mass to this Jacobian. Give the problem a member jacobian(x, shift)");
    }
  }

 private:
  const Scalar* diagonal([[maybe_unused]] Problem& problem, [[maybe_unused]] const V& x) {
    if constexpr (requires { problem.mass(); }) {
      diagonal_ = problem.mass();
      require_layout(diagonal_.layout(), x.layout(), "the diagonal of the mass");
    }
    return diagonal_.data();
  }

  V diagonal_;
  V product_;
  std::optional<Jacobian> shifted_;
};

}  // namespace spargo::detail
