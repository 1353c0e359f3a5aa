#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <numeric>
#include <spargo/multigrid/aggregation.hpp>
#include <spargo/sparse/compact_matrix.hpp>

namespace spargo::detail {

/// The longest row of a prolongator. Longer ones gain few iterations and make every coarse level denser.
inline constexpr int prolongator_width = 4;

/// A row of a prolongator: ascending columns, and weights that are `Fixed16` numbers. Unused places come last.
struct alignas(16) ShortRow {
  static constexpr int unused = Layout::most_local_rows;
  int columns[prolongator_width];
  Fixed16 weights[prolongator_width];
};

/// Row i of (I - damping D^-1 A) T, where T maps each aggregate to its rows and A is cut to its strong edges.
/// All indexing is by constants, so that the lists stay in registers and the loops need no branches.
template <class Device>
struct SmoothProlongatorRow {
  static constexpr int candidates = 8;
  StrongEdges<Device> edges;
  const int* aggregates;
  float damping;
  float cutoff;
  int width;  // TUNE

  KOKKOS_FORCEINLINE_FUNCTION ShortRow operator()(int i) const {
    int columns[candidates];
    EdgeWeight pulls[candidates] = {};
    SPARGO_UNROLL
    for (int c = 0; c < candidates; ++c) columns[c] = c == 0 ? aggregates[i] : -1;
    EdgeWeight total = 0;
    for (int k = 0, count = 1, degree = edges.degrees[i]; k < degree; ++k) {
      const int column = aggregates[edges.neighbours[edges.at(i, k)]];
      const EdgeWeight weight = column >= 0 ? edges.weights[edges.at(i, k)] : 0;
      int matches = 0;
      SPARGO_UNROLL
      for (int c = 0; c < candidates; ++c) matches += columns[c] == column ? 1 : 0;
      SPARGO_UNROLL
      for (int c = 0; c < candidates; ++c) {
        columns[c] = c == count && matches == 0 ? column : columns[c];
        pulls[c] += columns[c] == column ? weight : 0;
      }
      count += matches == 0 ? 1 : 0;
      total += weight;
    }
    const float diagonal = static_cast<float>(total + (total > 0 ? edges.anchors[i] : 1));
    pulls[0] += static_cast<EdgeWeight>(diagonal * (1 - damping) / damping) + 1;
    const float row_sum = total > 0 ? 1 - damping + damping * static_cast<float>(total) / diagonal : 1;
    return keep_largest(columns, pulls, aggregates[i] < 0 ? 0 : row_sum);
  }

  /// Keeps the own aggregate and the strongest others, rescaled so that they add up to `row_sum` exactly.
  KOKKOS_FORCEINLINE_FUNCTION ShortRow keep_largest(int (&columns)[candidates], EdgeWeight (&pulls)[candidates],
                                                    float row_sum) const {
    SPARGO_UNROLL
    for (int place = 1; place < prolongator_width; ++place) {
      SPARGO_UNROLL
      for (int c = candidates - 1; c > place; --c) order(pulls[c] > pulls[c - 1], columns, pulls, c);
    }
    const auto least = static_cast<EdgeWeight>(cutoff * static_cast<float>(pulls[0]));
    EdgeWeight kept = 0;
    SPARGO_UNROLL
    for (int c = 0; c < prolongator_width; ++c) kept += pulls[c] = pulls[c] > least && c < width ? pulls[c] : 0;

    const float units = row_sum / fixed16_unit;
    const float per_pull = units / static_cast<float>(kept);
    pulls[0] = static_cast<EdgeWeight>(units + 0.5F);
    SPARGO_UNROLL
    for (int c = 1; c < prolongator_width; ++c)
      pulls[0] -= pulls[c] = static_cast<EdgeWeight>(static_cast<float>(pulls[c]) * per_pull);
    SPARGO_UNROLL
    for (int c = 0; c < prolongator_width; ++c) columns[c] = pulls[c] > 0 ? columns[c] : ShortRow::unused;

    ShortRow row;
    SPARGO_UNROLL
    for (int place = 0; place < prolongator_width; ++place) {
      SPARGO_UNROLL
      for (int c = prolongator_width - 1; c > place; --c) order(columns[c] < columns[c - 1], columns, pulls, c);
      row.columns[place] = columns[place];
      row.weights[place] = static_cast<Fixed16>(pulls[place]);
    }
    return row;
  }

  /// Exchanges candidates c - 1 and c if `swap`.
  KOKKOS_FORCEINLINE_FUNCTION static void order(bool swap, int (&columns)[candidates], EdgeWeight (&pulls)[candidates],
                                                int c) {
    const int column_change = (columns[c] ^ columns[c - 1]) & -int{swap};
    const EdgeWeight pull_change = (pulls[c] ^ pulls[c - 1]) & -EdgeWeight{swap};
    columns[c] ^= column_change;
    columns[c - 1] ^= column_change;
    pulls[c] ^= pull_change;
    pulls[c - 1] ^= pull_change;
  }
};

/// The smoothed prolongator that reproduces constants. Its values are `Fixed16` numbers and its rows sum to at most 1.
template <class Transfer, class Device>
Transfer smoothed_prolongator(const StrongGraph<Device>& graph, const Aggregates<Device>& aggregates, double damping) {
  using Offset = typename Transfer::offset_type;
  using Scalar = typename Transfer::scalar_type;
  const Context<Device>& context = graph.context;
  const int n = graph.halo.owned();
  const Array<ShortRow, Device> short_rows(context, "spargo::prolongator::rows", n);
  const Array<Offset, Device> offsets(context, "spargo::offsets", n + 1);
  const SmoothProlongatorRow<Device> smooth{graph.edges(), aggregates.of_row.data(), static_cast<float>(damping),
                                            static_cast<float>(tune("CUT", 0)), static_cast<int>(tune("PW", 4))};
  ShortRow* rows = short_rows.data();
  Offset* offset = offsets.data();
  for_each(
      context, "spargo::prolongator::smooth", n,
      KOKKOS_LAMBDA(int i) {
        const ShortRow row = rows[i] = smooth(i);
        int length = 0;
        for (const int column : row.columns) length += column != ShortRow::unused ? 1 : 0;
        offset[i] = length;
      },
      32);
  const Lengths lengths = lengths_to_offsets(context, offsets);

  const Transfer P({context,
                    graph.halo.layout(),
                    aggregates.coarse,
                    offsets,
                    {context, "spargo::columns", lengths.total},
                    lengths.longest});
  typename Transfer::index_type* column = P.indices().data();
  Scalar* value = P.values().data();
  for_each(
      context, "spargo::prolongator::compress", n,
      KOKKOS_LAMBDA(int i) {
        const ShortRow row = rows[i];
        SPARGO_UNROLL
        for (int c = 0; c < prolongator_width; ++c) {
          if (row.columns[c] == ShortRow::unused) break;
          column[offset[i] + c] = row.columns[c];
          value[offset[i] + c] = Scalar(static_cast<float>(row.weights[c]) * fixed16_unit);
        }
      },
      4);
  return P;
}

/// The identity from `rows` to the same rows in another layout. Collective.
template <class Transfer, class Device>
Transfer redistribution(const Context<Device>& context, const Layout& rows, const Layout& columns) {
  using Offset = typename Transfer::offset_type;
  using Index = typename Transfer::index_type;
  std::vector<Offset> offsets(rows.local_size() + 1);
  std::vector<Index> indices(rows.local_size());
  std::iota(offsets.begin(), offsets.end(), 0);
  std::iota(indices.begin(), indices.end(), static_cast<Index>(rows.first()));
  return {rows,
          columns,
          to_device(context, "spargo::offsets", offsets),
          to_device(context, "spargo::columns", indices),
          filled<typename Transfer::scalar_type>(context, "spargo::values", rows.local_size(), 1),
          context};
}

}  // namespace spargo::detail
