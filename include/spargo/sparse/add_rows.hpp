#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <bit>
#include <cstdint>
#include <spargo/sparse/for_each_row.hpp>

namespace spargo::detail {

/// Adds multiples of rows of a matrix to a `RowTable`, whose sums must not depend on the order of their terms.
template <class Scalar, class Index, class Offset>
struct RowAdder {
  using Value = DoubleOf<Scalar>;
  Rows<Scalar, Index, Offset> rows;
  std::int64_t entries;
  int shift;           ///< 2 to this many threads of a team share a row
  bool has_long_rows;  ///< which the whole team shares

  template <class Matrix>
  static RowAdder of(const Matrix& M) {
    const auto typical = static_cast<unsigned>(M.pattern().typical_row());
    const int shift = std::min(5, static_cast<int>(std::bit_width(typical - 1)));
    return {rows_of(M), M.pattern().entries(), shift, M.pattern().longest_row > 32 << shift};
  }

  /// Adds `factor_of(k)` times row `row_of(k)`, for k in [0, count). `Run` is a good guess at the length of a short
  /// row.
  template <int Run, class Team, class Table, class RowOf, class FactorOf>
  KOKKOS_FORCEINLINE_FUNCTION void add(const Team& team, Table& table, int count, const RowOf& row_of,
                                       const FactorOf& factor_of) const {
    if constexpr (Team::is_one_thread) {
      add_alone<Run>(*this, table, count, row_of, factor_of);
    } else {
      const auto add_row = [&](int k, bool is_long, int lane, int lanes) {
        const auto row = rows[row_of(k)];
        const Value factor = factor_of(k);
        bool fits = true;
        if ((row.length > 32 << shift) != is_long) return fits;
        for (int e = lane; e < row.length && fits; e += lanes)
          fits = table.add(row.column(e), factor * Value(row.values[e]));
        return fits;
      };
      for (int k = team.rank() >> shift; k < count; k += team.size() >> shift) {
        if (!add_row(k, false, team.rank() & ((1 << shift) - 1), 1 << shift)) return;
      }
      for (int k = 0; k < count && has_long_rows; ++k) {
        if (!add_row(k, true, team.rank(), team.size())) return;
      }
    }
  }

  /// A lone thread would mispredict the end of every row. So it copies whole runs, which may reach into the next row,
  /// and adds the terms that it has gathered in one loop. Inlined, this would run out of registers.
  template <int Run, class Table, class RowOf, class FactorOf>
  [[gnu::noinline]] KOKKOS_FUNCTION static void add_alone(RowAdder from, Table& table, int count, RowOf row_of,
                                                          FactorOf factor_of) {
    constexpr int room = 512;
    int columns[room];
    Value terms[room];
    std::int64_t size = 0;
    for (int k = 0; k < count; ++k) {
      if (k + 8 < count) prefetch_row(from.rows[row_of(k + 8)]);
      const auto row = from.rows[row_of(k)];
      const Value factor = factor_of(k);
      const auto take = [&](std::int64_t e, std::int64_t place) {
        columns[place] = static_cast<int>(row.columns[e]);
        terms[place] = factor * Value(row.values[e]);
      };
      const std::int64_t reach = std::int64_t{row.length} + Run;
      if (size + reach <= room && static_cast<std::int64_t>(row.start) + reach <= from.entries) [[likely]] {
        std::int64_t first = 0;
        do {
          prefetch<256>(row.values + first);  // which also keeps GCC from making this loop a call of memcpy
          SPARGO_LANES
          for (int e = 0; e < Run; ++e) take(first + e, size + first + e);
          first += Run;
        } while (first < row.length);
        size += row.length;
        continue;
      }
      for (int e = 0; e < row.length; ++e) {
        take(e, size++);
        if (size < room) continue;
        table.add_all(columns, terms, room);
        size = 0;
      }
    }
    table.add_all(columns, terms, static_cast<int>(size));
  }

  KOKKOS_FORCEINLINE_FUNCTION static void prefetch_row(const Row<Scalar, Index>& row) {
    if constexpr (sizeof(Scalar) > 4) {  // the rows of a prolongator were used a moment ago
      prefetch<0>(row.columns);
      prefetch<0>(row.values);
      prefetch<64>(row.values);
    }
  }
};

}  // namespace spargo::detail
