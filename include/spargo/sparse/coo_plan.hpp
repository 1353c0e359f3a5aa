#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <spargo/core/group.hpp>
#include <spargo/sparse/row_fold.hpp>
#include <spargo/sparse/segmented_sum.hpp>
#include <string_view>

namespace spargo::detail {

/// Indices in the local numbering of a halo that was made for them; -1 stands for an ignored one.
template <class Device>
struct LocalIndices {
  Halo<Device> halo;
  Array<int, Device> indices;
};

/// Checks and renumbers the global indices `index_of(k)`. Collective.
template <class Device, class IndexOf>
SPARGO_LAUNCHER LocalIndices<Device> localize(const Context<Device>& context, const Layout& layout, std::int64_t n,
                                              const IndexOf& index_of, std::string_view what) {
  using Position = Smallest<std::int64_t>;
  const GlobalIndex size = layout.size();
  const auto stray = reduce<Position>(
      context, "spargo::coo::check", n,
      KOKKOS_LAMBDA(std::int64_t k) { return index_of(k) >= size ? Position{k} : Position{}; });
  const auto index = reduce<GlobalIndex>(
      context, "spargo::coo::check", stray.found() ? 1 : 0, KOKKOS_LAMBDA(int) { return index_of(stray.value); });
  layout.communicator().collectively([&] {
    if (stray.found()) fail("entry {} has {} {}, which is outside [0, {})", stray.value, what, index, size);
  });
  const LocalIndices<Device> result{halo_for(context, layout, n, index_of),
                                    {context.pooled(), "spargo::coo::indices", n}};
  const IndexMap map = result.halo.map();
  int* local = result.indices.data();
  for_each(
      context, "spargo::coo::renumber", n,
      KOKKOS_LAMBDA(std::int64_t k) { local[k] = index_of(k) < 0 ? -1 : map.local(index_of(k)); });
  return result;
}

/// Output e is the sum of the inputs `order[starts[e]]` up to `order[starts[e + 1]]`, in the order of the input.
template <class Device, class Offset>
struct SumPlan {
  Array<Offset, Device> starts;
  Array<Offset, Device> order;
};

template <class Scalar, class Offset>
struct PlannedInput {
  static constexpr int lookahead = 1024;
  const Scalar* inputs;
  const Offset* order;
  std::int64_t terms;
  mutable const Offset* ahead = order;  ///< of one CPU thread's copy

  /// A CPU cannot foresee the jumps among the inputs, and takes four times as long without being told.
  void look_ahead(Offset begin, Offset end) const {
    ahead = static_cast<std::int64_t>(end) + lookahead <= terms ? order + lookahead : order;
    prefetch<2048>(ahead + begin);
  }
  KOKKOS_FORCEINLINE_FUNCTION Scalar operator()(Offset k) const {
    KOKKOS_IF_ON_HOST((prefetch<0>(inputs + ahead[k]);))
    return inputs[order[k]];
  }
};

template <class Scalar, class Device, class Offset>
SPARGO_LAUNCHER void sum_inputs(const Context<Device>& context, const SumPlan<Device, Offset>& plan,
                                const Scalar* inputs, Scalar* outputs, bool add) {
  const PlannedInput<Scalar, Offset> term{inputs, plan.order.data(), plan.order.size()};
  const std::int64_t count = plan.starts.size() - 1;
  for (std::int64_t first = 0; first < count; first += Layout::most_local_rows) {  // entries may outnumber rows
    const auto part = static_cast<int>(std::min(count - first, Layout::most_local_rows));
    const auto terms =
        static_cast<std::int64_t>(static_cast<double>(plan.order.size()) * part / static_cast<double>(count));
    Scalar* output = outputs + first;
    segmented_sum<Nothing, Scalar>(
        context, "spargo::coo::sum", Segments<Offset>{plan.starts.data() + first, part, terms}, term,
        KOKKOS_LAMBDA(int e, Scalar sum) { output[e] = add ? output[e] + sum : sum; });
  }
}

template <class Device, class Index, class Offset>
struct SortedTriplets {
  Pattern<Device, Index, Offset> pattern;
  SumPlan<Device, Offset> sums;
};

/// A radix sort by column and then by row. Kokkos Kernels' coo2crs takes time quadratic in the order of the matrix.
template <class Index, class Offset, class Device>
SPARGO_LAUNCHER SortedTriplets<Device, Index, Offset> sort_triplets(const Context<Device>& context,
                                                                    const LocalIndices<Device>& rows,
                                                                    const LocalIndices<Device>& columns) {
  const Context<Device> scratch = context.pooled();
  const int n = rows.halo.size();
  const Array<Offset, Device> by_column = group_by_key<Offset>(scratch, columns.indices, columns.halo.size()).items;
  const Array<int, Device> keys(scratch, "spargo::coo::keys", by_column.size());
  gather(context, rows.indices.data(), by_column, keys.data());
  const Groups<Offset, Device> by_row = group_by_key<Offset>(scratch, keys, n);
  const std::int64_t inputs = by_row.items.size();
  const Array<Offset, Device> order(context, "spargo::coo::order", inputs);
  gather(context, by_column.data(), by_row.items, order.data());
  gather(context, columns.indices.data(), order, keys.data());

  const Offset* input_offset = by_row.offsets.data();
  const int* input_column = keys.data();
  const Array<Offset, Device> offsets(context, "spargo::offsets", n + 1);
  Offset* offset = offsets.data();
  const int cost = static_cast<int>(std::min<std::int64_t>(1 + inputs / (n + 1), 1024));
  for_each(
      context, "spargo::coo::count", n,
      KOKKOS_LAMBDA(int i) {
        Offset distinct = input_offset[i] < input_offset[i + 1] ? 1 : 0;
        for (Offset k = input_offset[i] + 1; k < input_offset[i + 1]; ++k)
          distinct += input_column[k] != input_column[k - 1] ? 1 : 0;
        offset[i] = distinct;
      },
      cost);
  const Lengths lengths = lengths_to_offsets(context, offsets);

  const SortedTriplets<Device, Index, Offset> sorted{
      {context, n, columns.halo, offsets, {context, "spargo::columns", lengths.total}, lengths.longest},
      {{context, "spargo::coo::starts", lengths.total + 1}, order}};
  Index* column = sorted.pattern.indices.data();
  Offset* start = sorted.sums.starts.data();
  for_each(
      context, "spargo::coo::compress", n,
      KOKKOS_LAMBDA(int i) {
        Offset entry = offset[i];
        for (Offset k = input_offset[i]; k < input_offset[i + 1]; ++k) {
          if (k > input_offset[i] && input_column[k] == input_column[k - 1]) continue;
          column[entry] = input_column[k];
          start[entry++] = k;
        }
      },
      cost);
  fill(context, sorted.sums.starts.slice(lengths.total, 1), static_cast<Offset>(inputs));
  return sorted;
}

/// The symbolic phase of assembly, for values of any type.
template <class Device, class Index, class Offset>
class CooPlan {
 public:
  /// Input k lies in row `row_of(k)` and column `column_of(k)`, both global. Collective.
  template <class RowOf, class ColumnOf>
  CooPlan(const Context<Device>& context, const Layout& rows, const Layout& columns, std::int64_t inputs,
          const RowOf& row_of, const ColumnOf& column_of) {
    rows.communicator().collectively([&] {
      require_offsets_hold<Offset>(inputs);
      const LocalIndices<Device> local_rows = localize(context, rows, inputs, row_of, "row");
      const auto sorted =
          sort_triplets<Index, Offset>(context, local_rows, localize(context, columns, inputs, column_of, "column"));
      sums_ = sorted.sums;
      fold_ = {sorted.pattern, local_rows.halo};
    });
  }

  [[nodiscard]] const Pattern<Device, Index, Offset>& pattern() const { return fold_.pattern(); }

  /// Where this rank adds up its inputs before they become `values`.
  template <class Scalar>
  [[nodiscard]] Array<Scalar, Device> local_values(const Array<Scalar, Device>& values) const {
    return fold_.local_values(values, sums_.starts.size() - 1);
  }

  /// Sets the values of a matrix with `pattern()`, or adds to them, by way of their `local_values`. Collective.
  template <class Scalar>
  void apply(const Scalar* inputs, const Array<Scalar, Device>& local, const Array<Scalar, Device>& values,
             bool add) const {
    sum_inputs(pattern().context, sums_, inputs, local.data(), add && fold_.is_trivial());
    fold_.apply(local, values, add);
  }

 private:
  SumPlan<Device, Offset> sums_;
  RowFold<Device, Index, Offset> fold_;
};

}  // namespace spargo::detail
