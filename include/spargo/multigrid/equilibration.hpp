#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/sparse/row_summary.hpp>
#include <spargo/sparse/transpose.hpp>

// A restriction adds up equations, so it needs them in the scale in which their fluxes cancel. Large rows may stand for
// large coefficients, and then that is their own scale, or the rows may just have been multiplied by something.

namespace spargo::detail {

/// The sum of |column sum| / (absolute column sum), for the rows as they are and for rows of norm 1. Collective.
template <class Matrix, class Summary>
SPARGO_LAUNCHER Sums<double, 2> column_imbalance(const Matrix& A, const Summary& summary) {
  using Scalar = typename Matrix::scalar_type;
  using Value = DoubleOf<Scalar>;
  const Matrix columns = transpose(A);
  const Array<Scalar, typename Matrix::device_type> norms(A.context(), "spargo::l1_diagonal", columns.halo().size());
  copy(A.context(), summary.l1_diagonal, norms.slice(0, A.local_rows()));
  columns.halo().exchange(norms);
  const Scalar* norm = norms.data();
  return A.communicator().sum(for_each_row<Sums<double, 2>>(
      columns, "spargo::column_imbalance", KOKKOS_LAMBDA(int /*j*/, const RowOf<Matrix>& column) {
        Sums<Value, 2> sum;
        Sums<double, 2> size;
        for (int k = 0; k < column.length; ++k) {
          const Value value = column.values[k];
          const Value scaled = norm[column.column(k)] == Scalar(0) ? Value(0) : value / Value(norm[column.column(k)]);
          sum += {{value, scaled}};
          size += {{magnitude(value), magnitude(scaled)}};
        }
        for (int way = 0; way < 2; ++way) size[way] = size[way] > 0 ? magnitude(sum[way]) / size[way] : 0;
        return size;
      }));
}

/// If the equations of A balance better with rows of one size, scales the rows of `test_space` so. Collective.
template <class Matrix, class Summary, class Transfer>
SPARGO_LAUNCHER bool equilibrate_if_better(const Matrix& A, const Summary& summary, const Transfer& test_space) {
  using Low = typename Transfer::scalar_type;
  if (summary.traits.contrast < 100) return false;
  const Sums<double, 2> imbalance = column_imbalance(A, summary);
  if (!(imbalance[1] < imbalance[0] / 2)) return false;
  const auto* norm = summary.l1_diagonal.data();
  const auto* offset = test_space.offsets().data();
  const double unit = summary.traits.typical_norm;
  Low* value = test_space.values().data();
  for_each(
      A.context(), "spargo::equilibrate", A.local_rows(), KOKKOS_LAMBDA(int i) {
        for (auto k = offset[i]; k < offset[i + 1]; ++k) value[k] *= conjugate(Low(unit / DoubleOf<Low>(norm[i])));
      });
  return true;
}

}  // namespace spargo::detail
