#pragma once

#include <KokkosSparse_CrsMatrix.hpp>
#include <spargo/sparse/crs_matrix.hpp>

namespace spargo {

/// Wraps a `KokkosSparse::CrsMatrix` without a copy.
template <class Scalar, class Index, class KernelsDevice, class Traits, class Offset,
          class Device = typename KernelsDevice::device_type>
CrsMatrix<Scalar, Device, Index, Offset> from_kokkos_kernels(
    const KokkosSparse::CrsMatrix<Scalar, Index, KernelsDevice, Traits, Offset>& A,
    const std::type_identity_t<Context<Device>>& context = {}) {
  using Offsets = Array<Offset, Device>;
  const bool has_offsets = A.graph.row_map.extent(0) > 0;  // a matrix without rows need not
  const Offsets offsets = has_offsets ? Offsets(A.graph.row_map) : filled<Offset>(context, "spargo::offsets", 1, 0);
  return {A.numRows(), A.numCols(), offsets, A.graph.entries, A.values, context};
}

/// This rank's rows as a `KokkosSparse::CrsMatrix`, without a copy. Its columns are numbered by `A.halo()`.
template <class Scalar, class Device, class Index, class Offset>
KokkosSparse::CrsMatrix<Scalar, Index, Device, void, Offset> to_kokkos_kernels(
    const CrsMatrix<Scalar, Device, Index, Offset>& A) {
  return {"spargo::CrsMatrix", A.local_rows(),     A.halo().size(),   static_cast<Offset>(A.values().size()),
          A.values().view(),   A.offsets().view(), A.indices().view()};
}

}  // namespace spargo
