#pragma once

#include <memory>
#include <spargo/sparse/for_each_row.hpp>
#include <string_view>

// What the direct solver and all preconditioners do about values that they cannot take.

namespace spargo::detail {

template <class Matrix>
SPARGO_LAUNCHER Smallest<int> first_non_finite_row(const Matrix& A) {
  return for_each_row<Smallest<int>>(
      A, "spargo::check::values", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        int bad = 0;
        for (int k = 0; k < row.length; ++k) bad += is_finite(row.values[k]) ? 0 : 1;
        return bad > 0 ? Smallest<int>{i} : Smallest<int>{};
      });
}

/// Throws if a local row was found.
inline void refuse_non_finite_row(Smallest<int> row, const Layout& rows, std::string_view who) {
  if (row.found()) fail("{}: global row {} of the matrix holds a NaN or an infinity", who, rows.first() + row.value);
}

/// Throws, on this rank alone, if its rows hold a NaN or an infinity.
template <class Matrix>
void require_finite_rows(const Matrix& A, std::string_view who) {
  refuse_non_finite_row(first_non_finite_row(A), A.row_layout(), who);
}

/// Keeps a preconditioner from being applied while an update has left it half done. Copies share the verdict.
class Readiness {
 public:
  /// Runs `overwrite`. If that throws on any rank, no rank is ready until a later call succeeds. Collective.
  template <class Work>
  void change(const Communicator& communicator, const Work& overwrite) const {
    *is_ready_ = false;
    communicator.collectively(overwrite);
    *is_ready_ = true;
  }

  void require(std::string_view who) const {
    if (!*is_ready_) fail("{}: the last update failed. Another must succeed before it can be applied", who);
  }

 private:
  std::shared_ptr<bool> is_ready_ = std::make_shared<bool>(true);
};

}  // namespace spargo::detail
