#pragma once

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <spargo/core/region.hpp>
#include <spargo/direct/multifrontal.hpp>
#include <spargo/direct/pivot_search.hpp>

namespace spargo::detail {

/// The LU factors of a matrix on one process, with pivots that are chosen again whenever they are found unstable.
template <CrsMatrixType Matrix>
class PivotedLu {
  using Scalar = typename Matrix::scalar_type;
  using Device = typename Matrix::device_type;

 public:
  /// Only analyses.
  PivotedLu(const Matrix& A, const DirectOptions& options) : options_(options) { match_pivots(A); }

  [[nodiscard]] DirectEstimate estimate() const { return plan_.template estimate<Scalar>(); }
  [[nodiscard]] int analyses() const { return analyses_; }

  /// Factors the values that were analysed.
  void factor(const Matrix& A) {
    if (plan_.unmatched_row && !options_.allow_singular) {
      require_finite(A);
      fail_singular(*plan_.unmatched_row);
    }
    if (!is_acceptable(factor_as_planned(A))) search_pivots(A);
  }

  /// Factors new values, with the same pivots if they still serve.
  void refactor(const Matrix& A) {
    was_searched_ = false;
    if (factors_ && is_acceptable(factor_as_planned(A))) return;
    match_pivots(A);
    factor(A);
  }

  /// Factors with the most stable pivots there are, unless it has done so for these values.
  void search_pivots(const Matrix& A) {
    if (std::exchange(was_searched_, true) || A.local_rows() == 0) return;
    {
      const Region region("spargo::direct::analyze");
      plan_stable_pivots(A, plan_);
    }
    forget_factors();
    factor_as_planned(A);
    if (is_singular(report_) && !options_.allow_singular) fail_singular(report_.singular_row);
    if (std::isinf(report_.growth)) fail("Direct: the factors overflow. Scale the matrix, or use double precision");
    growth_limit_ = std::max(growth_limit_, 100 * report_.growth);  // no analysis would find less
  }

  void solve(Scalar* b, Scalar* x) const { factors_->solve(b, x); }

 private:
  void match_pivots(const Matrix& A) {
    const Region region("spargo::direct::analyze");
    forget_factors();
    plan_ = plan_matched_pivots(A, options_.ordering);
  }

  void forget_factors() {
    factors_.reset();
    growth_limit_ = std::pow(epsilon<Scalar>, -0.4);
    ++analyses_;
  }

  PivotReport factor_as_planned(const Matrix& A) {
    if (!factors_) allocate(A.context());
    const Region region("spargo::direct::factor");
    report_ = factors_->factor(A, growth_limit_);
    if (report_.has_non_finite != 0) require_finite(A);
    return report_;
  }

  void allocate(const Context<Device>& context) {
    // A GPU refuses what it does not have, but an operating system promises it and then ends the process.
    const double host_memory =
        static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
    const double limit = options_.memory_limit.value_or(is_gpu<Device> ? HUGE_VAL : host_memory);
    const auto refuse = [&](std::string_view why) {
      fail("Direct: the factors of {} rows need {:.3g} GB, but {}. Use an iterative solver, or Direct on subdomains",
           plan_.pattern.size(), 1e-9 * estimate().bytes, why);
    };
    if (estimate().bytes > limit) refuse(fmt::format("the limit is {:.3g} GB", 1e-9 * limit));
    const auto is_too_large = [](const Front& front) { return !std::in_range<int>(front.work_size()); };
    if (!std::in_range<int>(plan_.tree.slots + 2) || std::ranges::any_of(plan_.tree.fronts, is_too_large))
      refuse("their indices have 32 bits");
    try {
      factors_.emplace(context, plan_);
    } catch (const Error& error) {
      refuse(fmt::format("the device is {}", error.what()));
    }
  }

  static bool is_singular(const PivotReport& report) { return report.singular_row != PivotReport::none; }
  [[nodiscard]] bool is_acceptable(const PivotReport& report) const {
    return report.growth == 0 && (options_.allow_singular || !is_singular(report));
  }

  static void require_finite(const Matrix& A) {
    const auto host = host_crs(A);
    const auto bad = std::ranges::find_if(host.values, [](auto value) { return !is_finite(value); });
    if (bad == host.values.end()) return;
    const auto next_row = std::ranges::upper_bound(host.pattern.offsets, bad - host.values.begin());
    fail("Direct: global row {} of the matrix holds a NaN or an infinity", next_row - host.pattern.offsets.begin() - 1);
  }

  [[noreturn]] static void fail_singular(int row) {
    fail(
        "Direct: the matrix is singular: global row {} is zero or depends on others. If the system is consistent, set "
        "allow_singular",
        row);
  }

  DirectOptions options_;
  FactorPlan plan_;
  std::optional<Multifrontal<Scalar, Device>> factors_;
  PivotReport report_;
  double growth_limit_ = 0;
  int analyses_ = 0;
  bool was_searched_ = false;  ///< for the present values
};

}  // namespace spargo::detail
