#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/direct/front_maps.hpp>
#include <spargo/direct/front_solve.hpp>
#include <spargo/direct/level_factor.hpp>
#include <spargo/sparse/for_each_row.hpp>
#include <vector>

namespace spargo::detail {

/// The largest power of two that is not above a positive number. It takes the place of the slow `frexp`.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Real power_of_two_below(Real value) {
  using Bits = std::conditional_t<sizeof(Real) == 8, std::uint64_t, std::uint32_t>;
  return Kokkos::bit_cast<Real>(Kokkos::bit_cast<Bits>(value) & ~Bits{0} << (Kokkos::Experimental::digits_v<Real> - 1));
}

/// Finds the powers of two that bring the largest entry of each row to about 1, after the columns are scaled.
template <class Matrix, class Real>
SPARGO_LAUNCHER void scale_rows_to_one(const Matrix& A, const Real* column_scale, const int* place_of_row,
                                       Real* row_scale, PivotReport* report) {
  for_each_row(
      A, "spargo::direct::scale", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        Real largest = 0;
        Real zero = 0;  // unless an entry is NaN or infinite
        for (int k = 0; k < row.length; ++k) {
          largest = Kokkos::max(largest, pivot_size(row.values[k]) * column_scale[row.column(k)]);
          zero += pivot_size(row.values[k] * Real(0));
        }
        const Real scale = 1 / power_of_two_below(largest);
        row_scale[place_of_row[i]] = is_finite(scale) ? scale : 1;
        if (zero != 0) Kokkos::atomic_store(&report->has_non_finite, 1);
      });
}

/// The LU factors of a matrix on one process, with the pivots of a plan.
template <class Scalar, class Device>
class Multifrontal {
  using Real = RealOf<Scalar>;

 public:
  Multifrontal(const Context<Device>& context, const FactorPlan& plan)
      : context_(context.pooled()), tuning_(dense_tuning(context)), levels_(plan.schedule.levels) {
    const FrontMaps maps(plan);
    const std::vector<Real> column_scale(plan.column_scale.begin(), plan.column_scale.end());
    column_scale_ = keep(column_scale);
    place_of_row_ = keep(inverse_order(plan.rows));
    arrays_ = {.fronts = keep(plan.tree.fronts),
               .tasks = keep(plan.schedule.tasks),
               .rows = keep(plan.rows),
               .columns = keep(plan.columns),
               .places = keep(maps.places),
               .in_parent = keep(maps.in_parent),
               .contribution_offsets = keep(maps.contributions.offsets),
               .contributions = keep(maps.contributions.items),
               .entry_offsets = keep(maps.entries.offsets),
               .entries = keep(maps.entries.items),
               .entry_rows = keep(maps.entry_rows),
               .row_scale = zeros<Real>(plan.pattern.size()),
               .column_scale = keep(in_order(column_scale, plan.columns)),
               .factors = zeros<Scalar>(plan.tree.entries + dense_padding),
               .work = zeros<Scalar>(plan.schedule.work_size + dense_padding),
               .slot_values = zeros<Scalar>(plan.tree.slots),
               .solution = zeros<Scalar>(plan.pattern.size()),
               .report = report_.data()};
  }

  template <CrsMatrixType Matrix>
  PivotReport factor(const Matrix& A, PivotRule rule) {
    const PivotReport clean;
    upload(context_, &clean, report_);
    scale_rows_to_one(A.on(context_), column_scale_, place_of_row_, arrays_.row_scale, arrays_.report);
    const LevelFactorization<Scalar, Device> factor_level{context_, arrays_, A.values().data(), rule};
    for (const FrontLevel& level : levels_) factor_level(level);
    return element(context_, report_, 0);
  }

  /// x may be b.
  void solve(Scalar* b, Scalar* x) const {
    for (const FrontLevel& level : levels_) solve_level<true>(context_, tuning_, arrays_, level, b);
    for (auto level = levels_.rbegin(); level != levels_.rend(); ++level)
      solve_level<false>(context_, tuning_, arrays_, *level, x);
  }

 private:
  template <class T>
  T* allocate(std::int64_t size) {
    return reinterpret_cast<T*>(memory_.emplace_back(context_, "spargo::direct", size * sizeof(T)).data());
  }
  template <class T>
  T* keep(const std::vector<T>& host) {
    T* data = allocate<T>(std::ssize(host));
    upload(context_, host.data(), Array<T, Device>(data, std::ssize(host)));
    return data;
  }
  template <class T>
  T* zeros(std::int64_t size) {
    T* data = allocate<T>(size);
    fill(context_, Array<T, Device>(data, size), T(0));
    return data;
  }

  Context<Device> context_;
  DenseTuning tuning_;
  std::vector<FrontLevel> levels_;
  std::vector<Array<std::byte, Device>> memory_;
  Array<PivotReport, Device> report_{context_, "spargo::direct", 1};
  const Real* column_scale_ = nullptr;
  const int* place_of_row_ = nullptr;
  FrontArrays<Scalar> arrays_{};
};

}  // namespace spargo::detail
