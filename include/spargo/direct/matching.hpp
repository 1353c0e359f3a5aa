#pragma once

#include <cmath>
#include <spargo/direct/assignment.hpp>
#include <spargo/direct/rescaling.hpp>
#include <vector>

namespace spargo {

/// For `match_diagonal`.
struct MatchingOptions {
  double diagonal_weight = 1;   ///< how many times an entry of the present diagonal counts; more moves fewer rows
  bool allow_singular = false;  ///< leaves zeros on the diagonal where no order avoids them

  template <class List>
  void fields(List& list) {
    list("diagonal-weight", diagonal_weight,
         "How many times an entry of the present diagonal counts; more moves fewer rows");
    list("allow-singular", allow_singular,
         "Leave zeros on the diagonal where no order avoids them, instead of failing");
  }
};

/// Reorders the rows of a square matrix so that the product of its diagonal is largest, and scales it so that the
/// diagonal is 1 and no entry is larger, both within a factor of 2. The search runs on the host.
///
/// Rows stay on their rank, so on several ranks this holds for each rank's diagonal block. Collective.
template <CrsMatrixType Matrix>
Rescaling<Matrix> match_diagonal(const Matrix& A, const MatchingOptions& options = {}) {
  using Real = RealOf<typename Matrix::scalar_type>;
  const Region region("spargo::match_diagonal");
  require_square(A, "match_diagonal");
  if (!(options.diagonal_weight >= 1 && std::isfinite(options.diagonal_weight)))
    fail("match_diagonal: diagonal_weight is {}, but must be finite and at least 1", options.diagonal_weight);
  return A.communicator().collectively([&] {
    detail::require_finite_rows(A, "match_diagonal");
    const detail::HostMatching<Real> found = detail::match_on_host<Real>(detail::host_crs(A), options.diagonal_weight);
    if (found.unmatched_row && !options.allow_singular) {
      fail(
          "match_diagonal: no diagonal entry is left for global row {}, so {} is singular. Set allow_singular to go on",
          A.row_layout().first() + *found.unmatched_row,
          A.communicator().is_serial() ? "the matrix" : "the diagonal block of its rank");
    }
    const auto context = A.context().pooled();
    const auto column_scale = filled<Real>(context, "spargo::column_scale", A.halo().size(), 1);
    upload(context, found.column_scale.data(), column_scale.slice(0, A.local_rows()));
    A.halo().exchange(column_scale);
    return Rescaling<Matrix>(A, {to_device(context, "spargo::row_order", found.rows),
                                 to_device(context, "spargo::row_scale", found.row_scale), column_scale});
  });
}

}  // namespace spargo
