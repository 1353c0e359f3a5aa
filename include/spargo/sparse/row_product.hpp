#pragma once

#include <Kokkos_Core.hpp>
#include <concepts>
#include <spargo/dense/vector.hpp>

namespace spargo {
namespace detail {

template <class Scalar>
struct StoreProduct {
  Scalar* y;
  KOKKOS_FORCEINLINE_FUNCTION void operator()(int i, Scalar product) const { y[i] = product; }
};

}  // namespace detail

/// A stored matrix. Its one kernel, `multiply_rows<Sum>(label, x, epilogue)`, calls `epilogue(i, (A x)[i])` for every
/// local row and returns the sum of the results on this rank. Everything in a solve that reads a matrix is an epilogue.
template <class M>
concept RowMatrix = requires(const M& A, const typename M::vector_type& x,
                             detail::StoreProduct<typename M::scalar_type> epilogue) {
  { A.row_layout() } -> std::convertible_to<Layout>;
  { A.column_layout() } -> std::convertible_to<Layout>;
  A.multiply_rows("", x, epilogue);
};

namespace detail {

template <class Matrix, class Vector>
void check_product(const Matrix& A, const Vector& x, const Vector& y) {
  require_layout(x.layout(), A.column_layout(), "the vector that the matrix multiplies");
  require_layout(y.layout(), A.row_layout(), "the vector that receives the product");
  const bool is_same = &x == &y || (x.data() == y.data() && x.data() != nullptr);  // a rank without rows has no data
  if (is_same) fail("a product cannot overwrite the vector that it multiplies");
}

}  // namespace detail

/// y = A x.
template <RowMatrix Matrix>
void multiply(const Matrix& A, const typename Matrix::vector_type& x, const typename Matrix::vector_type& y) {
  detail::check_product(A, x, y);
  A.multiply_rows(Traffic("spargo::multiply", y.local_size(), sizeof(*y.data())), x,
                  detail::StoreProduct<typename Matrix::scalar_type>{y.data()});
}

/// z = alpha A x + beta y. z may be y. If beta is 0, y is not read.
template <RowMatrix Matrix>
SPARGO_LAUNCHER void multiply_add(typename Matrix::scalar_type alpha, const Matrix& A,
                                  const typename Matrix::vector_type& x, typename Matrix::scalar_type beta,
                                  const typename Matrix::vector_type& y, const typename Matrix::vector_type& z) {
  using Scalar = typename Matrix::scalar_type;
  detail::check_product(A, x, z);
  require_layout(y.layout(), z.layout(), "the vector that is added to the product");
  const Scalar* ys = beta == Scalar(0) ? nullptr : y.data();
  Scalar* zs = z.data();
  A.multiply_rows(
      Traffic("spargo::multiply_add", z.local_size(), (ys != nullptr ? 2 : 1) * sizeof(Scalar)), x,
      KOKKOS_LAMBDA(int i, Scalar product) { zs[i] = alpha * product + (ys != nullptr ? beta * ys[i] : Scalar(0)); });
}

/// y = A x; returns conj(w)' y from the same pass.
template <RowMatrix Matrix>
SPARGO_LAUNCHER DoubleOf<typename Matrix::scalar_type> multiply_and_dot(const Matrix& A,
                                                                        const typename Matrix::vector_type& x,
                                                                        const typename Matrix::vector_type& y,
                                                                        const typename Matrix::vector_type& w) {
  using Scalar = typename Matrix::scalar_type;
  detail::check_product(A, x, y);
  require_layout(w.layout(), y.layout(), "the vector of the inner product");
  const Scalar* ws = w.data();
  Scalar* ys = y.data();
  return y.communicator().sum(A.template multiply_rows<DoubleOf<Scalar>>(
      Traffic("spargo::multiply_and_dot", y.local_size(), (ws == x.data() ? 1 : 2) * sizeof(Scalar)), x,
      KOKKOS_LAMBDA(int i, Scalar product) {
        ys[i] = product;
        return inner(ws[i], product);
      }));
}

/// The same with w = x, for a square matrix.
template <RowMatrix Matrix>
DoubleOf<typename Matrix::scalar_type> multiply_and_dot(const Matrix& A, const typename Matrix::vector_type& x,
                                                        const typename Matrix::vector_type& y) {
  return multiply_and_dot(A, x, y, x);
}

}  // namespace spargo
