#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/sparse/crs_matrix.hpp>

namespace spargo::detail {

template <class Scalar, class Device>
SPARGO_LAUNCHER Array<Scalar, Device> magnitudes(const Context<Device>& context, const Array<Scalar, Device>& values) {
  const Array<Scalar, Device> result(context.pooled(), "spargo::magnitudes", values.size());
  const Scalar* from = values.data();
  Scalar* to = result.data();
  for_each(
      context, "spargo::magnitudes", values.size(),
      KOKKOS_LAMBDA(std::int64_t k) { to[k] = static_cast<RealOf<Scalar>>(magnitude(from[k])); });
  return result;
}

/// The norm of |A| |x| times the precision: rounding x alone leaves a residual of about that size. Collective.
template <class Matrix, class V = typename Matrix::vector_type>
double rounding_floor(const Matrix& A, const V& x) {
  const V product = V::uninitialized(A.row_layout(), A.context().pooled());
  Matrix(A.pattern(), magnitudes(A.context(), A.values()))
      .apply(V(x.layout(), magnitudes(A.context(), x.values()), A.context()), product);
  return epsilon<typename Matrix::scalar_type> * spargo::norm(product);
}

}  // namespace spargo::detail
