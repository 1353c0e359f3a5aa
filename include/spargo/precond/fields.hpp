#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <numeric>
#include <spargo/precond/field_split_options.hpp>
#include <spargo/sparse/for_each_row.hpp>
#include <spargo/sparse/index_set.hpp>
#include <vector>

// Which rows belong to which field.

namespace spargo::detail {

/// The local rows with each label below `count`, if row i has the label `labels[i % labels.size()]`.
template <class Device>
SPARGO_LAUNCHER std::vector<Array<int, Device>> rows_by_label(const Context<Device>& context, int rows,
                                                              const Array<int, Device>& labels, int count) {
  const int* label = labels.data();
  const auto period = static_cast<int>(labels.size());
  std::vector<Array<int, Device>> lists;
  lists.reserve(count);
  for (int field = 0; field < count; ++field) {
    lists.push_back(select(
        context, "spargo::field_split::rows", rows, KOKKOS_LAMBDA(int i) { return label[i % period] == field; }));
  }
  return lists;
}

/// 1 for the rows whose diagonal is zero or has the rarer sign, and 0 for the others. Collective.
template <class Matrix>
SPARGO_LAUNCHER Array<int, typename Matrix::device_type> label_constraints(const Matrix& A) {
  using Scalar = typename Matrix::scalar_type;
  const Array<int, typename Matrix::device_type> labels(A.context(), "spargo::field_split::labels", A.local_rows());
  int* label = labels.data();
  const double balance = A.communicator().sum(for_each_row<double>(
      A, "spargo::field_split::signs", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        Scalar diagonal = 0;
        for (int k = 0; k < row.length; ++k) diagonal += row.column(k) == i ? row.values[k] : Scalar(0);
        label[i] = diagonal == Scalar(0) ? 0 : Kokkos::real(diagonal) < 0 ? -1 : 1;
        return static_cast<double>(label[i]);
      }));
  const int common_sign = balance < 0 ? -1 : 1;
  for_each(
      A.context(), "spargo::field_split::constraints", A.local_rows(),
      KOKKOS_LAMBDA(int i) { label[i] = label[i] == common_sign ? 0 : 1; });
  return labels;
}

template <class Matrix, class Options>
std::vector<Array<int, typename Matrix::device_type>> rows_of_fields(const Matrix& A, const Options& options) {
  if (!options.index_sets.empty()) return options.index_sets;
  if (options.block_size == 1) {
    auto lists = rows_by_label(A.context(), A.local_rows(), label_constraints(A), 2);
    if (!A.communicator().any(!lists[1].empty()))
      fail("FieldSplit: the diagonal has one sign and no zero, so name the fields with index_sets or a block_size");
    return lists;
  }
  static_cast<void>(A.row_layout().scaled(1, options.block_size));  // throws unless all ranks have whole nodes
  std::vector<int> components = options.components;
  if (components.empty()) {
    components.resize(options.block_size);
    std::iota(components.begin(), components.end(), 0);
  }
  return rows_by_label(A.context(), A.local_rows(), to_device(A.context(), "spargo::components", components),
                       std::ranges::max(components) + 1);
}

/// The fields that `options` name, which hold every row once. Collective.
template <class Matrix, class Options>
std::vector<IndexSet<typename Matrix::device_type>> fields_of(const Matrix& A, const Options& options) {
  const auto named = static_cast<double>(options.index_sets.size());
  if (A.communicator().max(named) != A.communicator().min(named))
    fail("FieldSplit: all ranks must give the same number of index sets, empty ones included");
  std::vector<IndexSet<typename Matrix::device_type>> fields;
  const auto counts = filled(A.context(), "spargo::counts", A.local_rows(), 0);
  for (const auto& rows : rows_of_fields(A, options)) {
    tally(A.context(), fields.emplace_back(A.row_layout(), rows, A.context()).rows(), counts);
  }
  if (const Smallest<int> row = first_miscounted(A.context(), counts, 1); row.found()) {
    fail("FieldSplit: global row {} is in {} fields, but must be in one", A.row_layout().first() + row.value,
         element(A.context(), counts, row.value));
  }
  return fields;
}

}  // namespace spargo::detail
