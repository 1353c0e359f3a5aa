#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <spargo/direct/options.hpp>
#include <spargo/sparse/crs_matrix.hpp>
#include <vector>

namespace spargo::detail {

inline constexpr double forever = std::numeric_limits<double>::infinity();

/// Extrapolates a run of a Krylov method from its residuals.
class Forecast {
 public:
  /// `excess` is the residual over its target; some iterations may go unreported. Returns whether it is time to look.
  bool record(int iteration, double excess) {
    if (excess <= 1) {  // if the method goes on, it is with another residual
      *this = Forecast();
      start_ = iteration;
      return false;
    }
    logarithms_.resize(iteration - start_, std::log(excess));
    if (iterations() < next_look_) return false;
    next_look_ = iterations() + 1 + iterations() / 16;
    return true;
  }

  /// Of the present run.
  [[nodiscard]] int iterations() const { return static_cast<int>(logarithms_.size()); }

  /// The iterations still needed, at the rate of the second half of the run. Residuals may rise before they fall and
  /// jump about, so it compares the best of that half with the best of the quarter before.
  [[nodiscard]] double remaining() const {
    const auto middle = logarithms_.begin() + iterations() / 2;
    const double before = *std::min_element(logarithms_.begin() + iterations() / 4, middle);
    const double now = *std::min_element(middle, logarithms_.end());
    return now < before ? now / (before - now) * iterations() / 2 : forever;
  }

 private:
  std::vector<double> logarithms_;
  int start_ = 0;
  int next_look_ = 10;
};

/// The seconds that things take, to within a factor of a few. No clock is read, so that choices repeat and are the
/// same on all ranks.
class CostModel {
 public:
  /// Collective.
  template <CrsMatrixType Matrix>
  explicit CostModel(const Matrix& A)
      : rows_(static_cast<double>(A.rows())), entries_(static_cast<double>(A.entries())) {
    constexpr bool on_gpu = is_gpu<typename Matrix::device_type>;
    const int ranks = A.communicator().size();
    const double latency = (on_gpu ? 2e-5 : 0) + (ranks > 1 ? 1e-5 : 0);
    product_ = latency + (on_gpu ? 5e-12 : 1e-9) * (entries_ + 2 * rows_) / ranks;
    flop_ = on_gpu ? 1e-12 : 5e-11;
  }

  [[nodiscard]] double products(double count) const { return count * product_; }

  /// The ordering and the symbolic phase of `Direct`, which one core does alone.
  [[nodiscard]] double analysis() const { return 1e-3 + 3e-8 * std::pow(rows_, 0.25) * entries_; }
  [[nodiscard]] double analysis_bytes() const { return 64 * (entries_ + rows_); }

  [[nodiscard]] double factorization(const DirectEstimate& estimate) const {
    return flop_ * (estimate.flops + 200 * estimate.entries);
  }

  /// No factorisation may take longer than thousands of iterations would, unless it is done within a minute or so.
  [[nodiscard]] double longest_wait() const { return std::max(100.0, products(3e4)); }

 private:
  double rows_;
  double entries_;
  double product_ = 0;
  double flop_ = 0;
};

}  // namespace spargo::detail
