#pragma once

#include <KokkosSparse_CrsMatrix.hpp>
#include <Kokkos_Core.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/multigrid/amg.hpp>
#include <spargo/sparse/kokkos_kernels.hpp>

namespace ways_in {

using KernelsMatrix = KokkosSparse::CrsMatrix<double, int, spargo::DefaultDevice, void, int>;

/// Solves a definite symmetric system in place, from the guess in `unknowns`. Nothing is copied.
inline void solve_kokkos_kernels(const KernelsMatrix& matrix, const Kokkos::View<const double*>& rhs,
                                 const Kokkos::View<double*>& unknowns) {
  const auto A = spargo::from_kokkos_kernels(matrix);
  const spargo::Vector<double> b(rhs), x(unknowns);

  const spargo::SolveResult result = spargo::Cg(A, spargo::Amg(A)).solve(b, x);
  if (!result.converged()) spargo::fail("{}", result.message());
}

}  // namespace ways_in
