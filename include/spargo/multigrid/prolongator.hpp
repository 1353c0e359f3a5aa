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

/// Rows of (I - damping D^-1 A) T, where T maps each aggregate to its rows and A is cut to its strong edges.
///
/// It takes `Lanes` rows at once and has no branches, so a GPU keeps its lists in registers and a CPU in vectors.
template <class Device, class Offset, int Lanes = simd_lanes<Device>>
struct SmoothProlongatorRows {
  static constexpr int candidates = 8;
  StrongEdges<Device> edges;
  const int* aggregates;
  float damping;
  ShortRow* rows;
  Offset* lengths;

  /// The aggregates around each row, its own first, and how hard each pulls.
  struct Lists {
    int columns[candidates][Lanes];
    int pulls[candidates][Lanes];
  };

  KOKKOS_FORCEINLINE_FUNCTION void operator()(int batch) const {
    const int first = batch * Lanes;
    Lists lists;
    float row_sums[Lanes];
    collect(first, lists, row_sums);
    for (int place = 1; place < prolongator_width; ++place) {
      SPARGO_UNROLL
      for (int c = candidates - 1; c > 1; --c) order<true>(lists, c);
    }
    round_to_fixed_point(lists, row_sums);
    for (int place = 1; place < prolongator_width; ++place) {
      SPARGO_UNROLL
      for (int c = prolongator_width - 1; c > 0; --c) order<false>(lists, c);
    }
    for (int lane = 0; lane < Kokkos::min(Lanes, edges.rows - first); ++lane) {
      ShortRow row;
      int length = 0;
      SPARGO_UNROLL
      for (int c = 0; c < prolongator_width; ++c) {
        row.columns[c] = lists.columns[c][lane];
        row.weights[c] = static_cast<Fixed16>(lists.pulls[c][lane]);
        length += row.weights[c] > 0 ? 1 : 0;
      }
      rows[first + lane] = row;
      lengths[first + lane] = length;
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void collect(int first, Lists& lists, float (&row_sums)[Lanes]) const {
    int row[Lanes];
    int degree[Lanes];
    int anchor[Lanes];
    int count[Lanes];
    int total[Lanes];
    int widest = 0;
    for (int lane = 0; lane < Lanes; ++lane) {
      row[lane] = Kokkos::min(first + lane, edges.rows - 1);
      degree[lane] = edges.degrees[row[lane]];
      anchor[lane] = static_cast<int>(edges.anchors[row[lane]]);
      lists.columns[0][lane] = aggregates[row[lane]];
      widest = Kokkos::max(widest, degree[lane]);
    }
    SPARGO_LANES
    for (int lane = 0; lane < Lanes; ++lane) {
      count[lane] = 1;
      total[lane] = lists.pulls[0][lane] = 0;
      SPARGO_UNROLL
      for (int c = 1; c < candidates; ++c) lists.columns[c][lane] = -1, lists.pulls[c][lane] = 0;
    }
    for (int k = 0; k < widest; ++k) {
      int columns[Lanes];
      int weights[Lanes];
      for (int lane = 0; lane < Lanes; ++lane) {
        const int exists = -int{k < degree[lane]};
        const std::int64_t at = edges.at(row[lane], k & exists);
        prefetch(edges.neighbours + at);
        prefetch(edges.weights + at);
        columns[lane] = aggregates[(edges.neighbours[at] & exists) | (row[lane] & ~exists)];
        weights[lane] = static_cast<int>(edges.weights[at]) & exists;
      }
      SPARGO_LANES
      for (int lane = 0; lane < Lanes; ++lane) {
        const int column = columns[lane];
        const int weight = column >= 0 ? weights[lane] : 0;
        int is_new = 1;
        SPARGO_UNROLL
        for (int c = 0; c < candidates; ++c) is_new &= lists.columns[c][lane] != column ? 1 : 0;
        const int place = is_new != 0 ? count[lane] : -1;
        SPARGO_UNROLL
        for (int c = 0; c < candidates; ++c) {
          const int known = lists.columns[c][lane];
          lists.columns[c][lane] = known ^ ((known ^ column) & -int{c == place});
          lists.pulls[c][lane] += weight & -int{lists.columns[c][lane] == column};
        }
        count[lane] += is_new;
        total[lane] += weight;
      }
    }
    SPARGO_LANES
    for (int lane = 0; lane < Lanes; ++lane) {
      const int pull = total[lane] + 1;
      const auto diagonal = static_cast<float>(pull + (anchor[lane] & -int{pull > 1}));
      const int own = lists.pulls[0][lane] + static_cast<int>(diagonal * (1 - damping) / damping);
      lists.pulls[0][lane] = own > 1 ? own : 1;
      row_sums[lane] = (1 - damping + damping * static_cast<float>(pull) / diagonal) *
                       static_cast<float>(lists.columns[0][lane] >= 0);
    }
  }

  /// Rescales the pulls that are kept so that they add up to the row sum exactly; the own aggregate takes the
  /// remainder.
  KOKKOS_FORCEINLINE_FUNCTION static void round_to_fixed_point(Lists& lists, const float (&row_sums)[Lanes]) {
    SPARGO_LANES
    for (int lane = 0; lane < Lanes; ++lane) {
      int kept = 0;
      SPARGO_UNROLL
      for (int c = 0; c < prolongator_width; ++c) kept += lists.pulls[c][lane];
      const float units = row_sums[lane] / fixed16_unit;
      int remainder = static_cast<int>(2 * units + 1) / 2;
      SPARGO_UNROLL
      for (int c = prolongator_width - 1; c >= 0; --c) {
        const int share =
            c == 0 ? remainder
                   : static_cast<int>(static_cast<float>(lists.pulls[c][lane]) * (units / static_cast<float>(kept)));
        remainder -= share;
        lists.pulls[c][lane] = share;
        lists.columns[c][lane] ^= (lists.columns[c][lane] ^ ShortRow::unused) & -int{share <= 0};
      }
    }
  }

  /// Puts candidates c - 1 and c in the order of falling pulls, or of rising columns.
  template <bool ByPull>
  KOKKOS_FORCEINLINE_FUNCTION static void order(Lists& lists, int c) {
    auto& [columns, pulls] = lists;
    SPARGO_LANES
    for (int lane = 0; lane < Lanes; ++lane) {
      const int swap = -int{ByPull ? pulls[c][lane] > pulls[c - 1][lane] : columns[c][lane] < columns[c - 1][lane]};
      const int column_change = (columns[c][lane] ^ columns[c - 1][lane]) & swap;
      const int pull_change = (pulls[c][lane] ^ pulls[c - 1][lane]) & swap;
      columns[c][lane] ^= column_change;
      columns[c - 1][lane] ^= column_change;
      pulls[c][lane] ^= pull_change;
      pulls[c - 1][lane] ^= pull_change;
    }
  }
};

/// The smoothed prolongator that reproduces constants. Its values are `Fixed16` numbers and its rows sum to at most 1.
template <class Transfer, class Device>
SPARGO_LAUNCHER Transfer smoothed_prolongator(const StrongGraph<Device>& graph, const Aggregates<Device>& aggregates,
                                              double damping) {
  using Offset = typename Transfer::offset_type;
  using Scalar = typename Transfer::scalar_type;
  const Region region("spargo::amg::prolongator");
  const Context<Device>& context = graph.context;
  const int n = graph.halo.owned();
  const Array<ShortRow, Device> short_rows(context, "spargo::prolongator::rows", n);
  const Array<Offset, Device> offsets(context, "spargo::offsets", n + 1);
  ShortRow* rows = short_rows.data();
  Offset* offset = offsets.data();
  const SmoothProlongatorRows<Device, Offset> smooth{graph.edges(), aggregates.of_row.data(),
                                                     static_cast<float>(damping), rows, offset};
  for_each(context, "spargo::prolongator::smooth", divide_up(n, simd_lanes<Device>), smooth, 256);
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

/// The prolongator that copies each aggregate to its rows.
template <class Transfer, class Device>
SPARGO_LAUNCHER Transfer piecewise_constant(const Context<Device>& context, const Layout& rows,
                                            const Aggregates<Device>& aggregates) {
  using Offset = typename Transfer::offset_type;
  const int n = rows.local_size();
  const Array<Offset, Device> offsets(context, "spargo::offsets", n + 1);
  const int* aggregate = aggregates.of_row.data();
  Offset* offset = offsets.data();
  for_each(
      context, "spargo::tentative::count", n, KOKKOS_LAMBDA(int i) { offset[i] = aggregate[i] >= 0 ? 1 : 0; });
  const Lengths lengths = lengths_to_offsets(context, offsets);
  const Transfer T(
      {context, rows, aggregates.coarse, offsets, {context, "spargo::columns", lengths.total}, lengths.longest},
      filled<typename Transfer::scalar_type>(context, "spargo::values", lengths.total, 1));
  typename Transfer::index_type* column = T.indices().data();
  for_each(
      context, "spargo::tentative::columns", n, KOKKOS_LAMBDA(int i) {
        if (aggregate[i] >= 0) column[offset[i]] = aggregate[i];
      });
  return T;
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
