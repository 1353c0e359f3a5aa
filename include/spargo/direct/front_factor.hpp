#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <limits>
#include <spargo/core/algorithms.hpp>
#include <spargo/core/team_product.hpp>
#include <spargo/direct/front_tree.hpp>

// A front F = [L1 0; L2 I] [U1 U2; 0 S] is not kept as L and U, but as the first columns of the inverse of L and the
// first rows of the inverse of U. Then a solve is one matrix-vector product a front each way. Both come from doing the
// row and column operations of the elimination on an identity matrix too, in the places that the elimination frees.

namespace spargo::detail {

/// What went wrong in a factorisation.
struct PivotReport {
  static constexpr int none = std::numeric_limits<int>::max();
  int has_non_finite = 0;   ///< 1 if the matrix holds a NaN or an infinity
  int singular_row = none;  ///< the first of the matrix whose pivot was lost in rounding errors, and replaced
  double growth = 0;        ///< the largest entry of L, U or U over its diagonal, if that is beyond the limit
};

/// When a factorisation departs from its planned pivots, and when it complains of them.
struct PivotRule {
  double exchange_ratio = 0;  ///< by which another entry of the column must exceed the pivot to replace it
  double growth_limit = 0;
};

/// The device arrays of a factorisation, for kernels. See `FrontMaps`.
template <class Scalar>
struct FrontArrays {
  const Front* fronts;
  const Interval* tasks;
  const int *rows, *columns;
  const int *places, *in_parent, *contribution_offsets, *contributions, *entry_offsets, *entries, *entry_rows;
  RealOf<Scalar>*row_scale, *column_scale;  ///< by place
  Scalar *factors, *work, *slot_values, *solution;
  PivotReport* report;

  /// `size` by `pivots`: the columns of the inverse of L.
  [[nodiscard]] KOKKOS_FUNCTION DenseBlock<Scalar> lower(const Front& front) const {
    return {factors + front.factors, front.size};
  }
  /// Likewise: the rows of the inverse of U, transposed.
  [[nodiscard]] KOKKOS_FUNCTION DenseBlock<Scalar> upper(const Front& front) const {
    return lower(front).from(0, front.pivots);
  }
  [[nodiscard]] KOKKOS_FUNCTION DenseBlock<Scalar> matrix(const Front& front) const {
    return {work + front.work, front.size};
  }
};

/// |re| + |im|, which is as good as the modulus for choosing pivots.
template <class Scalar>
KOKKOS_FORCEINLINE_FUNCTION RealOf<Scalar> pivot_size(Scalar value) {
  if constexpr (ComplexScalar<Scalar>) return Kokkos::abs(value.real()) + Kokkos::abs(value.imag());
  return Kokkos::abs(Kokkos::real(value));
}

/// A smaller pivot is lost in the rounding errors of the rows that lead to it, whose largest entries are about 1.
template <class Scalar>
KOKKOS_FUNCTION RealOf<Scalar> least_pivot(const Front& front) {
  return static_cast<RealOf<Scalar>>(4 * epsilon<Scalar> *
                                     Kokkos::sqrt(static_cast<double>(front.below + front.pivots)));
}

/// The scratch memory in which a team factors the diagonal block of a panel.
template <class Scalar>
struct PivotBlock {
  Scalar entries[panel_width * (panel_width + 1)];
  Scalar column[panel_width];
  Scalar row[panel_width];
  Scalar displaced[panel_width];  ///< the row that makes way for the pivot's
  int origin[panel_width];        ///< of each row
  int last_exchange;              ///< the latest column that needed one

  KOKKOS_FUNCTION DenseBlock<Scalar> matrix() { return {entries, panel_width + 1}; }
};

/// The steps of one team on one front. Each may be shared among teams by giving them different rows or columns.
template <class Scalar, class Team>
struct FrontElimination {
  using Real = RealOf<Scalar>;
  const Team& team;
  const FrontArrays<Scalar>& arrays;
  Front front;
  PivotRule rule;
  Real least = least_pivot<Scalar>(front);
  DenseBlock<Scalar> F = arrays.matrix(front);
  DenseBlock<Scalar> panel_L = F.from(0, front.size);
  DenseBlock<Scalar> panel_U = panel_L.from(0, front.widest_panel());  ///< transposed

  /// Sums the scaled entries of the matrix and what the children left.
  KOKKOS_FUNCTION void assemble(const Scalar* values, Interval columns) const {
    Scalar* first = &F(0, columns.begin);
    for_each_in(team, {0, columns.size() * front.size}, [&](int k) { first[k] = 0; });
    team.barrier();
    const int* place = arrays.places + front.slots;
    const int* offset = arrays.entry_offsets + front.slots;
    for_each_in(team, columns, [&](int j) {
      const Real column_scale = arrays.column_scale[place[j]];
      for (int k = offset[j]; k < offset[j + 1]; ++k) {
        const int i = arrays.entry_rows[k];
        F(i, j) += values[arrays.entries[k]] * column_scale * arrays.row_scale[place[i]];
      }
    });
    for (int c = front.child; c >= 0; c = arrays.fronts[c].sibling) {
      const Front child = arrays.fronts[c];
      const int size = child.size - child.pivots;
      const int* to = arrays.in_parent + child.slots + child.pivots;
      const DenseBlock<Scalar> S = arrays.matrix(child).from(child.pivots, child.pivots);
      Interval mine{0, size};
      if (columns.size() < front.size)
        mine = {lower_bound(to, size, columns.begin), lower_bound(to, size, columns.end)};
      team.barrier();
      add_scattered(team, size, mine, S, to, F);
    }
  }

  /// Factors the diagonal block of a panel, with partial pivoting, and stores the inverses of both triangles.
  KOKKOS_FUNCTION void invert_diagonal_block(Interval panel) const {
    auto& block = *reinterpret_cast<PivotBlock<Scalar>*>(team.scratch);
    const DenseBlock<Scalar> D = block.matrix();
    const Interval all{0, panel.size()};
    for_each_in(team, all, all, [&](int i, int j) { D(i, j) = F(panel.begin + i, panel.begin + j); });
    for_each_in(team, all, [&](int i) { block.origin[i] = i; });
    if (team.rank() == 0) block.last_exchange = -1;
    team.barrier();
    for (int s = 0; s < all.end; ++s) eliminate_in_block(block, panel, s);

    const DenseBlock<Scalar> inverse_L = arrays.lower(front).from(panel.begin, panel.begin);
    const DenseBlock<Scalar> inverse_U = arrays.upper(front).from(panel.begin, panel.begin);
    for_each_in(team, all, all, [&](int i, int j) {
      inverse_L(i, block.origin[j]) = i > j ? D(i, j) : Scalar(i == j ? 1 : 0);
      inverse_U(i, j) = i >= j ? D(j, i) : Scalar(0);
    });
  }

  /// The diagonal, which keeps symmetry, unless an entry below it is far larger; then the largest.
  [[nodiscard]] KOKKOS_FUNCTION int pivot_row(PivotBlock<Scalar>& block, int s, int rows) const {
    const DenseBlock<Scalar> D = block.matrix();
    const Real bound = Real(rule.exchange_ratio) * Kokkos::max(pivot_size(D(s, s)), 10 * least);
    for_each_in(team, {s + 1, rows}, [&](int i) {
      if (pivot_size(D(i, s)) > bound) Kokkos::atomic_store(&block.last_exchange, s);
    });
    team.barrier();
    int best = s;
    if (block.last_exchange != s) return best;
    for (int i = s + 1; i < rows; ++i) best = pivot_size(D(i, s)) > pivot_size(D(best, s)) ? i : best;
    return best;
  }

  KOKKOS_FUNCTION void eliminate_in_block(PivotBlock<Scalar>& block, Interval panel, int s) const {
    const DenseBlock<Scalar> D = block.matrix();
    const Interval all{0, panel.size()};
    const int best = pivot_row(block, s, all.end);
    if (team.rank() < all.end) {
      const bool is_lost = !(pivot_size(D(best, s)) > least);
      const Scalar inverse = Scalar(1) / (is_lost ? Scalar(least) : D(best, s));
      for_each_in(team, all, [&](int k) {
        block.row[k] = D(best, k);
        block.displaced[k] = D(s, k);
        block.column[k] = k == s ? inverse : D(k == best ? s : k, s) * inverse;
      });
      watch_growth({s + 1, all.end}, {0, 1}, [&](int k, int /*only*/) { return upper_size(D(best, k), inverse); });
      if (team.rank() == 0) Kokkos::kokkos_swap(block.origin[s], block.origin[best]);
      if (team.rank() == 0 && is_lost)
        Kokkos::atomic_min(&arrays.report->singular_row, arrays.rows[front.first + panel.begin + block.origin[s]]);
    }
    team.barrier();
    for_each_in(team, all, [&](int k) {
      D(best, k) = block.displaced[k];
      D(s, k) = k < s ? block.row[k] : Scalar(0);
    });
    team.barrier();
    for_each_in(team, {s + 1, all.end}, {0, s}, [&](int i, int j) { D(i, j) -= block.column[i] * block.row[j]; });
    for_each_in(team, all, {s + 1, all.end}, [&](int i, int j) { D(i, j) -= block.column[i] * block.row[j]; });
    for_each_in(team, all, [&](int i) { D(i, s) = i > s ? -block.column[i] : block.column[i]; });
    team.barrier();
  }

  /// Finds the panel's columns of L and rows of U, and frees their places in F.
  KOKKOS_FUNCTION void solve_panel(Interval panel, Interval rows) const {
    const int first = panel.begin;
    const Interval width{0, panel.size()};
    const Interval before = rows & Interval{0, first};
    const Interval after = rows & Interval{panel.end, front.size};
    const DenseBlock<Scalar> inverse_L = arrays.lower(front).from(first, first);
    const DenseBlock<Scalar> inverse_U = arrays.upper(front).from(first, first);
    const DenseBlock<Scalar> transposed = arrays.upper(front).from(0, first);  // unused until `store_factors`
    for (int side = 0; side < 2; ++side) {
      const Interval part = side == 0 ? before : after;
      if (part.size() <= 0) continue;
      for_each_in(team, width, part, [&](int p, int a) { transposed(a, p) = F(first + p, a); });
      team.barrier();
      multiply_blocks<false>(team, part, width, width.end, F.from(0, first), inverse_U, panel_L);
      multiply_blocks<false>(team, part, width, width.end, transposed, inverse_L, panel_U);
    }
    team.barrier();
    for_each_in(team, rows & panel, width, [&](int a, int p) {
      panel_L(a, p) = inverse_U(p, a - first);
      panel_U(a, p) = inverse_L(p, a - first);
    });
    for_each_in(team, before, width, [&](int a, int p) { F(a, first + p) = panel_L(a, p); });
    for_each_in(team, width, before, [&](int p, int a) { F(first + p, a) = panel_U(a, p); });
    for_each_in(team, width, after, [&](int p, int a) { F(first + p, a) = 0; });
    for_each_in(team, after, width, [&](int a, int p) { F(a, first + p) = 0; });
    watch_growth(after, width,
                 [&](int a, int p) { return pivot_size(panel_L(a, p)) + upper_size(panel_U(a, p), inverse_U(p, p)); });
  }

  /// An entry that is large beside its pivot spoils the inverse of U, as one that is large itself spoils U.
  KOKKOS_FUNCTION static Real upper_size(Scalar entry, Scalar inverse_pivot) {
    return pivot_size(entry) * (1 + pivot_size(inverse_pivot));
  }

  template <class Size>
  KOKKOS_FORCEINLINE_FUNCTION void watch_growth(Interval rows, Interval columns, const Size& size) const {
    const auto limit = static_cast<Real>(rule.growth_limit);
    std::int64_t too_large = 0;  // counting vectorises, where taking a maximum does not
    for_each_in(team, rows, columns, [&](int i, int j) { too_large += size(i, j) <= limit ? 0 : 1; });
    if (too_large == 0) return;
    double growth = 0;
    for_each_in(team, rows, columns, [&](int i, int j) {
      growth =
          is_finite(size(i, j)) ? Kokkos::max<double>(growth, size(i, j)) : Kokkos::Experimental::infinity_v<double>;
    });
    Kokkos::atomic_max(&arrays.report->growth, growth);
  }

  /// Subtracts the product of the panels, everywhere but in the finished corner.
  KOKKOS_FUNCTION void update(Interval panel, Interval rows, Interval columns) const {
    const Interval done{0, panel.end};
    const Interval after{panel.end, front.size};
    multiply_blocks<true>(team, rows & after, columns & done, panel.size(), panel_L, panel_U, F);
    multiply_blocks<true>(team, rows, columns & after, panel.size(), panel_L, panel_U, F);
  }

  /// Copies out all but the diagonal blocks, which are in place.
  KOKKOS_FUNCTION void store_factors(Interval panel, Interval rows) const {
    const DenseBlock<Scalar> L = arrays.lower(front);
    const DenseBlock<Scalar> U = arrays.upper(front);
    const Interval after = rows & Interval{panel.end, front.size};
    for_each_in(team, rows & Interval{0, panel.begin}, panel, [&](int a, int p) { L(a, p) = U(a, p) = 0; });
    for_each_in(team, after, panel, [&](int a, int p) { L(a, p) = F(a, p); });
    for_each_in(team, panel, after, [&](int p, int a) { U(a, p) = F(p, a); });
  }

  [[nodiscard]] KOKKOS_FUNCTION Interval panel(int index) const {
    return Interval{0, front.pivots}.piece(index, panel_width);
  }

  /// All steps, by this team alone.
  KOKKOS_FUNCTION void run(const Scalar* values) const {
    const Interval all{0, front.size};
    assemble(values, all);
    team.barrier();
    for (int p = 0; panel(p).size() > 0; ++p) {
      invert_diagonal_block(panel(p));
      team.barrier();
      solve_panel(panel(p), all);
      team.barrier();
      update(panel(p), all, all);
      team.barrier();
    }
    for (int p = 0; panel(p).size() > 0; ++p) store_factors(panel(p), all);
    team.barrier();
  }
};

}  // namespace spargo::detail
