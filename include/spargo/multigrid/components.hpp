#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/sparse/for_each_row.hpp>

namespace spargo::detail {

/// The entries of A that couple equal components, for a system with `block_size` unknowns at each node.
template <class Matrix>
SPARGO_LAUNCHER Matrix equal_components(const Matrix& A, int block_size) {
  using Offset = typename Matrix::offset_type;
  using Device = typename Matrix::device_type;
  const Context<Device>& context = A.context();
  const Array<int, Device> components(context, "spargo::components", A.halo().size());
  const IndexMap map = A.halo().map();
  int* component = components.data();
  for_each(
      context, "spargo::components::label", A.halo().size(),
      KOKKOS_LAMBDA(int j) { component[j] = static_cast<int>(map.global(j) % block_size); });

  const Array<Offset, Device> offsets(context, "spargo::offsets", A.local_rows() + 1);
  Offset* offset = offsets.data();
  for_each_row(
      A, "spargo::components::count", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        int length = 0;
        for (int k = 0; k < row.length; ++k) length += component[row.column(k)] == component[i] ? 1 : 0;
        offset[i] = length;
      });
  const Lengths lengths = lengths_to_offsets(context, offsets);

  const Matrix filtered(
      {context, A.row_layout(), A.halo(), offsets, {context, "spargo::columns", lengths.total}, lengths.longest});
  typename Matrix::index_type* column = filtered.indices().data();
  typename Matrix::scalar_type* value = filtered.values().data();
  for_each_row(
      A, "spargo::components::copy", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        Offset position = offset[i];
        for (int k = 0; k < row.length; ++k) {
          if (component[row.column(k)] != component[i]) continue;
          column[position] = row.columns[k];
          value[position++] = row.values[k];
        }
      });
  return filtered;
}

}  // namespace spargo::detail
