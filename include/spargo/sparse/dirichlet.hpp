#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/sparse/for_each_row.hpp>
#include <spargo/sparse/vector_assembler.hpp>

namespace spargo {
namespace detail {

/// `counts` says how often each column was listed, and `sums` adds up the values given for it.
template <class Matrix, class Scalar>
SPARGO_LAUNCHER void eliminate(const Matrix& A, const Scalar* counts, const Scalar* sums, Scalar* b) {
  const auto missing = for_each_row<Smallest<int>>(
      A, "spargo::dirichlet::check", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        bool is_usable = counts[i] == Scalar(0);
        for (int k = 0; k < row.length && !is_usable; ++k) is_usable = row.column(k) == i;
        return is_usable ? Smallest<int>{} : Smallest<int>{i};
      });
  A.communicator().collectively([&] {
    if (missing.found())
      fail("Dirichlet row {} has no diagonal entry; assemble a zero there", A.row_layout().first() + missing.value);
  });

  Scalar* values = A.values().data();
  for_each_row(
      A, "spargo::dirichlet::eliminate", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        const bool is_fixed = counts[i] != Scalar(0);
        Scalar diagonal = 0;
        int diagonal_at = 0;
        for (int k = 0; k < row.length; ++k) {
          const int j = row.column(k);
          if (!is_fixed && counts[j] == Scalar(0)) continue;
          if (!is_fixed) b[i] -= row.values[k] * (sums[j] / counts[j]);
          if (j == i) diagonal += row.values[k], diagonal_at = k;
          values[row.start + k] = 0;
        }
        if (!is_fixed) return;
        if (diagonal == Scalar(0)) diagonal = 1;
        values[row.start + diagonal_at] = diagonal;
        b[i] = diagonal * (sums[i] / counts[i]);
      });
}

}  // namespace detail

/// Imposes x[rows[k]] = values[k] on A x = b and keeps A symmetric: the known values move to b, and their rows and
/// columns become zero but for the diagonal, which stays as it is (1 in place of 0) so that the rows keep their scale.
///
/// The rows are global and may belong to any rank. Negative ones are ignored; a repeated one gets the mean of its
/// values. The pattern does not change. Collective.
template <CrsMatrixType Matrix, IndexList RowList>
void apply_dirichlet(const Matrix& A, const typename Matrix::vector_type& b, const RowList& rows,
                     const Array<typename Matrix::scalar_type, typename Matrix::device_type>& values) {
  using Scalar = typename Matrix::scalar_type;
  using Device = typename Matrix::device_type;
  require_square(A, "apply_dirichlet");
  require_layout(b.layout(), A.row_layout(), "b");
  const Context<Device> context = A.context().pooled();
  const VectorAssembler<Scalar, Device> assembler(A.row_layout(), rows, context);
  const auto spread = [&](const Array<Scalar, Device>& given) {
    Array<Scalar, Device> at_columns(context, "spargo::dirichlet", A.halo().size());
    assembler.assemble(given, {A.row_layout(), at_columns.slice(0, A.local_rows()), context});
    A.halo().exchange(at_columns);
    return at_columns;
  };
  A.communicator().collectively([&] {
    const auto counts = spread(filled<Scalar>(context, "spargo::ones", rows.size(), 1));
    const auto sums = spread(values);
    detail::eliminate(A, counts.data(), sums.data(), b.data());
  });
}

}  // namespace spargo
