#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/direct/rescaling.hpp>

namespace spargo {
namespace detail {

/// Finds the largest magnitude in each row and each column of R A C. A maximum does not depend on the order.
template <class Matrix, class Real, class Device>
SPARGO_LAUNCHER void find_largest_entries(const Matrix& A, const RowsAndScales<Real, Device>& how,
                                          const Array<double, Device>& in_rows,
                                          const Array<double, Device>& in_columns) {
  const Real* row_scale = how.row_scale.data();
  const Real* column_scale = how.column_scale.data();
  double* in_row = in_rows.data();
  double* in_column = in_columns.data();
  fill(A.context(), in_columns, 0);
  for_each_row(
      A, "spargo::equilibrate::largest", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        double largest = 0;
        for (int k = 0; k < row.length; ++k) {
          const double size = magnitude(row.values[k]) * row_scale[i] * column_scale[row.column(k)];
          if (!is_finite(size)) continue;
          largest = Kokkos::max(largest, size);
          if (size > Kokkos::atomic_load(in_column + row.column(k)))
            Kokkos::atomic_max(in_column + row.column(k), size);
        }
        in_row[i] = largest;
      });
  A.halo().forest().reduce(in_column + A.halo().owned(), in_column, Maximum{});
}

/// Divides each scale by a power of two near the root of `largest`. Returns how many have changed.
template <class Real, class Device>
SPARGO_LAUNCHER double divide_by_roots(const Context<Device>& context, int count, const double* largest, Real* scale) {
  return reduce<double>(
      context, "spargo::equilibrate::scale", count,
      KOKKOS_LAMBDA(int i) {
        if (largest[i] == 0 || (largest[i] >= 0.5 && largest[i] < 2)) return 0.0;
        const auto next =
            static_cast<Real>(scale[i] * Kokkos::exp2(-Kokkos::floor((Kokkos::logb(largest[i]) + 1) / 2)));
        if (next == 0 || !is_finite(next)) return 0.0;
        scale[i] = next;
        return 1.0;
      },
      16);
}

}  // namespace detail

/// Scales rows and columns until the largest entry of each lies between 1/2 and 2, by Ruiz's iteration on the device.
/// A symmetric matrix stays so, and the result does not depend on the ranks. Collective.
template <CrsMatrixType Matrix>
Rescaling<Matrix> equilibrate(const Matrix& A) {
  using Real = RealOf<typename Matrix::scalar_type>;
  using Device = typename Matrix::device_type;
  const Region region("spargo::equilibrate");
  return A.communicator().collectively([&] {
    detail::require_finite_rows(A, "equilibrate");
    const Context<Device> context = A.context().pooled();
    const detail::RowsAndScales<Real, Device> how{{},
                                                  filled<Real>(context, "spargo::row_scale", A.local_rows(), 1),
                                                  filled<Real>(context, "spargo::column_scale", A.halo().size(), 1)};
    const Array<double, Device> in_rows(context, "spargo::largest", A.local_rows());
    const Array<double, Device> in_columns(context, "spargo::largest", A.halo().size());
    for (double changes = 1; changes > 0;) {  // each sweep about halves the exponents, and after the first none falls
      detail::find_largest_entries(A, how, in_rows, in_columns);
      changes = detail::divide_by_roots(context, A.local_rows(), in_rows.data(), how.row_scale.data());
      changes += detail::divide_by_roots(context, A.halo().owned(), in_columns.data(), how.column_scale.data());
      changes = A.communicator().sum(changes);
      A.halo().exchange(how.column_scale);
    }
    return Rescaling<Matrix>(A, how);
  });
}

}  // namespace spargo
