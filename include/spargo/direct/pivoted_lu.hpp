#pragma once

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <new>
#include <optional>
#include <spargo/core/region.hpp>
#include <spargo/direct/multifrontal.hpp>
#include <spargo/direct/new_values.hpp>
#include <spargo/direct/pivot_search.hpp>
#include <string_view>
#include <utility>

namespace spargo::detail {

/// In bytes.
inline double host_memory() {
  return static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
}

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
      require_finite_rows(A, "Direct");
      fail_singular(*plan_.unmatched_row);
    }
    effort_ = Effort::planned;
    if (is_acceptable(factor_as_planned(A))) return;
    search_pivots(A);
    if (is_singular(report_) && !options_.allow_singular) fail_singular(report_.singular_row);
  }

  /// Factors new values, with the same pivots if they still serve.
  void refactor(const Matrix& A) {
    effort_ = Effort::planned;
    if (factors_ && is_acceptable(factor_as_planned(A))) return;
    match_pivots(A);
    factor(A);
  }

  /// For values whose solution could not be refined: takes the next sturdier kind of pivots, if there is one.
  void strengthen(const Matrix& A) {
    if (A.local_rows() == 0 || effort_ == Effort::unscaled) return;
    // The scales of a matching can span so much that a small scaled error is a large one. Without them it cannot.
    if (effort_ == Effort::searched) std::ranges::fill(plan_.column_scale, 1);
    search_pivots(A);
  }

  void solve(Scalar* b, Scalar* x) const { factors_->solve(b, x); }

 private:
  /// What has been tried for the present values.
  enum class Effort : std::uint8_t { planned, searched, unscaled };

  /// Leaves two thirds of the digits.
  static double usual_growth() { return 1 / std::cbrt(epsilon<Scalar>); }

  void match_pivots(const Matrix& A) {
    analyze(10, [&] { plan_ = plan_matched_pivots(A, options_.ordering); });
  }

  void search_pivots(const Matrix& A) {
    effort_ = effort_ == Effort::planned ? Effort::searched : Effort::unscaled;
    const double limit = options_.memory_limit.value_or(host_memory());
    analyze(100, [&] { plan_stable_pivots(A, limit, plan_); });  // a readier exchange could undo the search
    factor_as_planned(A);
    if (std::isinf(report_.growth)) fail("Direct: the factors overflow. Scale the matrix, or use double precision");
    rule_.growth_limit = std::max(usual_growth(), 100 * report_.growth);  // no analysis would find less
  }

  template <class ChangePlan>
  void analyze(double exchange_ratio, const ChangePlan& change_plan) {
    const Region region("spargo::direct::analyze");
    factors_.reset();
    rule_ = {exchange_ratio, usual_growth()};
    ++analyses_;
    try {
      change_plan();
    } catch (const std::bad_alloc&) {
      fail("Direct: out of host memory while choosing pivots. Use an iterative solver, or Direct on subdomains");
    }
  }

  PivotReport factor_as_planned(const Matrix& A) {
    if (!factors_) allocate(A.context());
    const Region region("spargo::direct::factor");
    report_ = factors_->factor(A, rule_);
    if (report_.has_non_finite != 0) require_finite_rows(A, "Direct");
    return report_;
  }

  void allocate(const Context<Device>& context) {
    // A GPU refuses what it does not have, but an operating system promises it and then ends the process.
    const double limit = options_.memory_limit.value_or(is_gpu<Device> ? HUGE_VAL : host_memory());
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
  PivotRule rule_;
  int analyses_ = 0;
  Effort effort_ = Effort::planned;
};

}  // namespace spargo::detail
