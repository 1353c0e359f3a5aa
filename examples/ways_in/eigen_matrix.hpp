#pragma once

#ifdef SPARGO_HAS_Eigen3

#ifdef __NVCC__
#pragma nv_diag_suppress 20012  // Eigen 3.4 marks defaulted functions for the device
#endif

#include <Eigen/SparseCore>
#include <Kokkos_Core.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>

namespace ways_in {

using EigenMatrix = Eigen::SparseMatrix<double, Eigen::RowMajor>;

/// The host's memory itself if the device is the host, and otherwise a copy.
template <class T>
auto on_device(const T* data, Eigen::Index size) {
  const Kokkos::View<const T*, Kokkos::HostSpace> host(data, size);
  return Kokkos::create_mirror_view_and_copy(spargo::DefaultDevice::memory_space(), host);
}

/// Solves a definite symmetric system with both triangles stored. The `Ref` converts what is not in compressed rows.
inline Eigen::VectorXd solve_eigen(const Eigen::Ref<const EigenMatrix, Eigen::StandardCompressedFormat>& matrix,
                                   const Eigen::VectorXd& rhs) {
  const Eigen::Index n = matrix.rows(), entries = matrix.nonZeros();
  const spargo::CrsMatrix<double> A(n, matrix.cols(), on_device(matrix.outerIndexPtr(), n + 1),
                                    on_device(matrix.innerIndexPtr(), entries), on_device(matrix.valuePtr(), entries));
  const spargo::Vector<double> b(on_device(rhs.data(), rhs.size())), x(n);

  const spargo::SolveResult result = spargo::Cg(A, spargo::Amg(A)).solve(b, x);
  if (!result.converged()) spargo::fail("{}", result.message());
  return Eigen::VectorXd::Map(to_host(x).data(), n);
}

}  // namespace ways_in

#endif
