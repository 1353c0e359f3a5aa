#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <span>
#include <spargo/sparse/for_each_row.hpp>

#include "findings.hpp"

namespace program {

/// Counts where the matrix lies, so that only the cells travel, however large it is. Collective.
template <class Scalar>
SPARGO_LAUNCHER Sparsity sparsity_of(const spargo::CrsMatrix<Scalar>& A) {
  constexpr std::int64_t most_cells = 200;  // along a side
  const std::int64_t m = A.rows();
  const std::int64_t n = A.columns();
  const auto rows = static_cast<int>(std::min(m, most_cells));
  const auto columns = static_cast<int>(std::min(n, most_cells));
  const auto counts = spargo::filled(A.context().pooled(), "spargo::sparsity", rows * columns, 0.0);
  double* cells = counts.data();
  const std::int64_t first = A.row_layout().first();
  const spargo::IndexMap map = A.halo().map();
  spargo::for_each_row(
      A, "spargo::sparsity", KOKKOS_LAMBDA(int i, const spargo::RowOf<spargo::CrsMatrix<Scalar>>& row) {
        double* cell = cells + (first + i) * rows / m * columns;
        for (int k = 0; k < row.length; ++k) Kokkos::atomic_add(cell + map.global(row.column(k)) * columns / n, 1.0);
      });
  Sparsity sparsity{m, n, rows, columns, spargo::to_host(A.context(), counts)};
  A.communicator().sum_each(std::span(sparsity.counts));
  return sparsity;
}

}  // namespace program
