#pragma once

#include <spargo/parallel/halo.hpp>

namespace spargo::detail {

/// A rank's part of a restriction. What it computes for the ghosts among `rows` is added to their owners' sums, so that
/// only the short coarse vector travels.
template <class Transfer>
struct Restriction {
  Transfer matrix;
  Halo<typename Transfer::device_type> rows;
};

/// The matrix of a coarse level, and the restriction to it. All calls are collective.
template <class Matrix, class Transfer>
class CoarseOperator {
 public:
  virtual ~CoarseOperator() = default;

  /// The coarse matrix, once. It is handed over, because the cycle needs only its compact copy.
  [[nodiscard]] virtual Matrix take_coarse() = 0;
  [[nodiscard]] virtual Restriction<Transfer> restriction() const = 0;
  /// The coarse matrix for new values of the fine one and the same transfers.
  [[nodiscard]] virtual Matrix update(
      const Matrix& A, const Array<typename Matrix::scalar_type, typename Matrix::device_type>& l1_diagonal) = 0;
};

}  // namespace spargo::detail
