#pragma once

#include <spargo/core/array.hpp>

namespace spargo::detail {

/// The matrix of a coarse level, and the restriction to it. All calls are collective.
template <class Matrix, class Transfer>
class CoarseOperator {
 public:
  virtual ~CoarseOperator() = default;

  [[nodiscard]] virtual const Matrix& coarse() const = 0;
  [[nodiscard]] virtual Transfer restriction() const = 0;
  /// Computes `coarse` anew, from new values of the fine matrix and the same transfers.
  virtual void update(const Matrix& A,
                      const Array<typename Matrix::scalar_type, typename Matrix::device_type>& l1_diagonal) = 0;
};

}  // namespace spargo::detail
