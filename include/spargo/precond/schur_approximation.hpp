#pragma once

#include <Kokkos_Core.hpp>
#include <optional>
#include <spargo/precond/jacobi.hpp>
#include <spargo/sparse/matrix_product.hpp>
#include <spargo/sparse/submatrix.hpp>

namespace spargo::detail {

/// The pattern of [A01; I], with the rows of both fields in the places that they have in the whole matrix.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Pattern<Device, Index, Offset> stacked_on_identity(const Pattern<Device, Index, Offset>& coupling,
                                                                   const IndexSet<Device>& first,
                                                                   const IndexSet<Device>& second) {
  const Context<Device>& context = coupling.context;
  const auto offsets = filled<Offset>(context, "spargo::offsets", first.whole().local_size() + 1, 1);
  const int* first_row = first.rows().data();
  const int* second_row = second.rows().data();
  const Offset* old_offset = coupling.offsets.data();
  const Index* old_column = coupling.indices.data();
  Offset* offset = offsets.data();
  for_each(
      context, "spargo::schur::count", coupling.local_rows(),
      KOKKOS_LAMBDA(int i) { offset[first_row[i]] = old_offset[i + 1] - old_offset[i]; });
  const Lengths lengths = lengths_to_offsets(context, offsets);
  const Array<Index, Device> indices(context, "spargo::columns", lengths.total);
  Index* column = indices.data();
  for_each_list(
      context, "spargo::schur::columns", coupling.local_rows(), KOKKOS_LAMBDA(int i, int lane) {
        for (Offset k = old_offset[i] + lane; k < old_offset[i + 1]; k += list_lanes<Device>)
          column[offset[first_row[i]] + (k - old_offset[i])] = old_column[k];
      });
  for_each(
      context, "spargo::schur::identity", second.layout().local_size(),
      KOKKOS_LAMBDA(int i) { column[offset[second_row[i]]] = i; });
  return {context, first.whole(), coupling.columns, offsets, indices, lengths.longest};
}

/// Overwrites the rows of the first field with those of A01, each times minus its `factor`.
template <class Matrix, class Device, class Scalar>
SPARGO_LAUNCHER void store_scaled_rows(const Matrix& coupling, const Scalar* factor, const IndexSet<Device>& first,
                                       const Matrix& stacked) {
  const int* first_row = first.rows().data();
  const typename Matrix::offset_type* offset = stacked.offsets().data();
  Scalar* value = stacked.values().data();
  for_each_row(
      coupling, "spargo::schur::scale", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        for (int k = 0; k < row.length; ++k) value[offset[first_row[i]] + k] = -factor[i] * row.values[k];
      });
}

/// A11 - A10 diag(A00)^-1 A01, as the one product [A10 A11] [-diag(A00)^-1 A01; I]. All calls are collective.
template <CrsMatrixType Matrix>
class DiagonalSchurComplement {
  using Scalar = typename Matrix::scalar_type;
  using Device = typename Matrix::device_type;

 public:
  DiagonalSchurComplement(const Matrix& A, const IndexSet<Device>& first, const IndexSet<Device>& second,
                          const Matrix& coupling)
      : first_(first),
        left_(A, second, IndexSet<Device>(A.row_layout(), ascending(A.context(), A.local_rows(), 0), A.context())),
        right_(stacked_on_identity(coupling.pattern(), first, second)),
        inverse_diagonal_(A.context(), "spargo::schur::diagonal", coupling.local_rows()) {
    fill(A.context(), right_.values(), Scalar(1));
  }

  /// `leading` is A00 and `coupling` is A01. Overwrites the result of the last call.
  const Matrix& compute(const Matrix& A, const Matrix& leading, const Matrix& coupling) {
    if (const Smallest<int> zero = invert_diagonal(leading, inverse_diagonal_.data()); zero.found()) {
      fail(
          "FieldSplit: zero diagonal in global row {}, in the first field. Move it to the second, or give a Schur "
          "matrix",
          A.row_layout().first() + element(A.context(), first_.rows(), zero.value));
    }
    store_scaled_rows(coupling, inverse_diagonal_.data(), first_, right_);
    left_.copy_values(A);
    return product_ ? product_->update(left_.result(), right_) : product_.emplace(left_.result(), right_).result();
  }

 private:
  IndexSet<Device> first_;
  Submatrix<Matrix> left_;
  Matrix right_;
  Array<Scalar, Device> inverse_diagonal_;
  std::optional<MatrixProduct<Matrix>> product_;
};

}  // namespace spargo::detail
