#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/sparse/coo_plan.hpp>
#include <spargo/sparse/crs_matrix.hpp>
#include <utility>
#include <vector>

namespace spargo::detail {

template <class T, class Device>
Array<T, Device> concatenated(const Context<Device>& context, const std::vector<Array<T, Device>>& parts) {
  std::int64_t size = 0;
  for (const auto& part : parts) size += part.size();
  const Array<T, Device> whole(context, "spargo::concatenated", size);
  std::int64_t first = 0;
  for (const auto& part : parts)
    copy(context, part, whole.slice(std::exchange(first, first + part.size()), part.size()));
  return whole;
}

/// Consecutive elements of one set, whose matrices are computed and added up together.
struct ElementBatch {
  int set;
  int first;
  int size;
  int inputs;
  int outputs;
  const int* columns;  ///< the local unknown of each input of these elements
  const int* rows;     ///< the local row of each output

  [[nodiscard]] std::int64_t values() const { return std::int64_t{size} * inputs * outputs; }
};

/// The triplets of a batch, sorted as `CooAssembler` does it.
template <class Device>
SPARGO_LAUNCHER SortedTriplets<Device, int, int> sort_batch(const Context<Device>& context, const ElementBatch& batch,
                                                            const Halo<Device>& rows, const Halo<Device>& columns) {
  const LocalIndices<Device> row_list{rows, {context, "spargo::elements::rows", batch.values()}};
  const LocalIndices<Device> column_list{columns, {context, "spargo::elements::columns", batch.values()}};
  int* row = row_list.indices.data();
  int* column = column_list.indices.data();
  for_each(
      context, "spargo::elements::triplets", batch.size * batch.outputs,
      KOKKOS_LAMBDA(int output) {
        for (int k = 0; k < batch.inputs; ++k) {
          row[output * batch.inputs + k] = batch.rows[output];
          column[output * batch.inputs + k] = batch.columns[output / batch.outputs * batch.inputs + k];
        }
      },
      batch.inputs);
  return sort_triplets<int, int>(context, row_list, column_list);
}

/// Writes the diagonal of the first `size` rows as a list of triplets.
template <class Device>
SPARGO_LAUNCHER void list_diagonal(const Context<Device>& context, int size, int* rows, int* columns) {
  for_each(
      context, "spargo::elements::diagonal", size, KOKKOS_LAMBDA(int i) { rows[i] = columns[i] = i; });
}

/// The entry that each triplet goes to; its complement for the first triplet of an entry.
template <class Offset, class Device>
SPARGO_LAUNCHER Array<Offset, Device> find_targets(const Context<Device>& context,
                                                   const SumPlan<Device, Offset>& sums) {
  const Array<Offset, Device> targets(context, "spargo::elements::targets", sums.order.size());
  const Offset* start = sums.starts.data();
  const Offset* order = sums.order.data();
  Offset* target = targets.data();
  for_each(
      context, "spargo::elements::targets", static_cast<Offset>(sums.starts.size() - 1), KOKKOS_LAMBDA(Offset entry) {
        for (Offset k = start[entry]; k < start[entry + 1]; ++k) target[order[k]] = k == start[entry] ? ~entry : entry;
      });
  return targets;
}

/// Puts a sum into its entry: in place of the old value if it is the first to arrive, which spares clearing the matrix.
template <class Scalar, class Offset>
struct Deposit {
  const Offset* targets;
  Scalar* values;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(int k, Scalar sum = 0) const {
    const Offset target = targets[k];
    if (target < 0) {
      values[~target] = sum;
    } else {
      values[target] += sum;
    }
  }
};

/// The plan of `CooAssembler` in two steps, so that the triplets of only one batch exist at a time: those of a batch
/// are summed, and the sums of all batches meet in the matrix, in the order of the batches. The diagonal is always
/// there.
template <class Device, class Offset>
class BatchPlan {
 public:
  /// Collective.
  BatchPlan(const Context<Device>& context, const std::vector<ElementBatch>& batches, const Halo<Device>& rows,
            const Halo<Device>& columns) {
    const auto [local, sums] = sort_triplets_of_all(context, batches, rows, columns);
    targets_ = find_targets(context, sums);
    local_entries_ = local.entries();
    fold_ = {local, rows};
  }

  [[nodiscard]] const Pattern<Device, int, Offset>& pattern() const { return fold_.pattern(); }

  /// Sets the values of a matrix with `pattern()`. `compute(b)` returns the element matrices of batch b. Collective.
  template <class Scalar, class Compute>
  void apply(const Compute& compute, const Array<Scalar, Device>& values) const {
    const Context<Device>& context = pattern().context;
    const Array<Scalar, Device> local = fold_.local_values(values, local_entries_);
    Deposit<Scalar, Offset> deposit{targets_.data(), local.data()};
    for (std::size_t b = 0; b < sums_.size(); ++b) {
      const auto& [starts, order] = sums_[b];
      const Segments<int> entries{starts.data(), static_cast<int>(starts.size() - 1), order.size()};
      segmented_sum<Nothing, Scalar>(context, "spargo::elements::sum", entries,
                                     PlannedInput<Scalar, int>{compute(b), order.data(), order.size()}, deposit);
      deposit.targets += entries.count;
    }
    for_each(context, "spargo::elements::diagonal", pattern().local_rows(), deposit);
    fold_.apply(local, values);
  }

 private:
  /// Plans each batch, and sorts the entries of all batches, followed by the diagonal.
  SortedTriplets<Device, int, Offset> sort_triplets_of_all(const Context<Device>& context,
                                                           const std::vector<ElementBatch>& batches,
                                                           const Halo<Device>& rows, const Halo<Device>& columns) {
    const Context<Device> scratch = context.pooled();
    std::vector<Array<int, Device>> row_lists;
    std::vector<Array<int, Device>> column_lists;
    for (const ElementBatch& batch : batches) {
      auto [entries, sums] = sort_batch(scratch, batch, rows, columns);
      sums_.push_back(sums);
      entries.rows = rows.size();
      row_lists.push_back(entry_rows(entries));
      column_lists.push_back(entries.indices);
    }
    row_lists.emplace_back(scratch, "spargo::elements::diagonal", rows.owned());
    column_lists.emplace_back(scratch, "spargo::elements::diagonal", rows.owned());
    list_diagonal(context, rows.owned(), row_lists.back().data(), column_lists.back().data());
    const LocalIndices<Device> all_rows{rows, concatenated(scratch, std::exchange(row_lists, {}))};
    const LocalIndices<Device> all_columns{columns, concatenated(scratch, std::exchange(column_lists, {}))};
    return sort_triplets<int, Offset>(context, all_rows, all_columns);
  }

  std::vector<SumPlan<Device, int>> sums_;
  Array<Offset, Device> targets_;
  std::int64_t local_entries_ = 0;
  RowFold<Device, int, Offset> fold_;
};

}  // namespace spargo::detail
