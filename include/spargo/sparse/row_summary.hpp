#pragma once

#include <Kokkos_Core.hpp>
#include <array>
#include <cmath>
#include <optional>
#include <spargo/core/hash.hpp>
#include <spargo/sparse/for_each_row.hpp>

namespace spargo {

/// What one pass over a square matrix tells about it. The same on every rank.
struct MatrixTraits {
  std::optional<GlobalIndex> non_finite_row;  ///< the first with a NaN or an infinity; then the rest means nothing
  std::optional<GlobalIndex> zero_diagonal_row;
  bool is_hermitian = false;       ///< or real and symmetric; to about 8 digits, by a random projection
  bool has_one_sign = false;       ///< no two diagonal entries have real parts of opposite sign
  bool has_zero_row_sums = false;  ///< so constants are in the null space
  double dominance = 0;            ///< the largest ratio of a row's off-diagonal absolute sum to its diagonal
  double typical_norm = 1;         ///< a power of two near the geometric mean of the absolute sums of coupled rows
  double contrast = 1;             ///< the ratio of the largest such sum to the smallest
  double spread = 1;  ///< the largest factor between `typical_norm` and the absolute sum of any row that is not zero
};

/// The traits of a matrix and two numbers for each of its rows.
template <class Scalar, class Device>
struct RowSummary {
  MatrixTraits traits;
  /// The absolute sum of the row, with the sign of its diagonal entry.
  Array<Scalar, Device> l1_diagonal;
  /// The largest entry of the sign opposite to the diagonal; infinite if the diagonal dominates so much that the row
  /// needs no coarse level. Has room for ghosts.
  Array<RealOf<Scalar>, Device> coupling;
};

namespace detail {

struct RowTotals {
  enum Sum { skew, off_diagonal, exponents, coupled_rows, excess, sum_count };
  enum Max {
    non_finite,
    zero_diagonal,
    positive,
    negative,
    row_sum,
    dominance,
    norm,
    inverse_norm,
    any_norm,
    any_inverse,
    max_count
  };
  Sums<double, sum_count> sums;
  double largest[max_count] = {};

  KOKKOS_FORCEINLINE_FUNCTION void operator+=(const RowTotals& other) {
    sums += other.sums;
    for (int k = 0; k < max_count; ++k) largest[k] = other.largest[k] > largest[k] ? other.largest[k] : largest[k];
  }
};

/// Pseudo-random weights under which the entries (i, j) and (j, i) of a Hermitian matrix cancel.
template <class Scalar>
KOKKOS_FORCEINLINE_FUNCTION double skew_term(GlobalIndex i, GlobalIndex j, Scalar value) {
  const auto a = static_cast<std::uint32_t>(i);
  const auto b = static_cast<std::uint32_t>(j);
  const std::uint32_t key = hash32(a * b + (a ^ b) + 1);  // 0 would hash to 0
  const double real = Kokkos::real(value);
  const double imaginary = Kokkos::imag(value);
  const double term = 0x1p-31 * static_cast<std::int32_t>(key) * (i < j ? real : -real);
  return ComplexScalar<Scalar> ? term + 0x1p-31 * static_cast<std::int32_t>(hash32(key)) * imaginary : term;
}

/// A row whose neighbours weigh less than this, against its diagonal, is solved well by smoothing alone.
inline constexpr double isolating_dominance = 0.25;

template <class Matrix, class Summary>
SPARGO_LAUNCHER RowTotals scan_rows(const Matrix& A, const Summary& summary) {
  using Scalar = typename Matrix::scalar_type;
  using Value = DoubleOf<Scalar>;
  using Real = RealOf<Scalar>;
  const IndexMap map = A.halo().map();
  const auto rows = static_cast<double>(A.rows());
  Scalar* l1_diagonal = summary.l1_diagonal.data();
  Real* coupling = summary.coupling.data();
  return for_each_row<RowTotals>(
      A, "spargo::summarize", KOKKOS_LAMBDA(int i, const RowOf<Matrix>& row) {
        Value diagonal = 0;
        Value others = 0;
        double weight = 0;
        double skew = 0;
        double lowest = 0;
        double highest = 0;
        for (int k = 0; k < row.length; ++k) {
          const Value value = row.values[k];
          if (row.column(k) == i) {
            diagonal += value;
            continue;
          }
          others += value;
          weight += magnitude(value);
          skew += skew_term(map.first + i, map.global(row.column(k)), value);
          lowest = Kokkos::real(value) < lowest ? Kokkos::real(value) : lowest;
          highest = Kokkos::real(value) > highest ? Kokkos::real(value) : highest;
        }
        const double pivot = magnitude(diagonal);
        const double norm = pivot + weight;
        const double inverse = norm > 0 ? 1 / norm : 0;
        const bool is_isolated = weight <= isolating_dominance * pivot;
        l1_diagonal[i] =
            Scalar(norm * (ComplexScalar<Scalar> ? phase(diagonal) : Value(Kokkos::real(diagonal) < 0 ? -1 : 1)));
        coupling[i] = is_isolated ? Kokkos::Experimental::infinity_v<Real>
                                  : static_cast<Real>(Kokkos::real(diagonal) < 0 ? highest : -lowest);

        const double earliness = rows - static_cast<double>(map.first + i);
        const double exponent = static_cast<int>(Kokkos::bit_cast<std::uint64_t>(norm) >> 52) - 1023;
        return RowTotals{
            {{skew + skew_term(map.first + i, map.first + i, diagonal - Kokkos::real(diagonal)), weight,
              is_isolated ? 0 : exponent, is_isolated ? 0.0 : 1.0, Kokkos::real(diagonal + others) * inverse}},
            {Kokkos::isfinite(norm) ? 0 : earliness, pivot == 0 ? earliness : 0, Kokkos::real(diagonal),
             -Kokkos::real(diagonal), magnitude(diagonal + others) * inverse, weight * inverse, is_isolated ? 0 : norm,
             is_isolated ? 0 : inverse, norm, inverse}};
      });
}

}  // namespace detail

/// Looks at a square matrix in one pass. Collective.
template <CrsMatrixType Matrix>
RowSummary<typename Matrix::scalar_type, typename Matrix::device_type> summarize(const Matrix& A) {
  using Scalar = typename Matrix::scalar_type;
  using Totals = detail::RowTotals;
  RowSummary<Scalar, typename Matrix::device_type> summary{
      {},
      {A.context().pooled(), "spargo::l1_diagonal", A.local_rows()},
      {A.context().pooled(), "spargo::coupling", A.halo().size()}};
  Totals totals = detail::scan_rows(A, summary);
  const auto sums = A.communicator().sum(totals.sums);
  A.communicator().max_each(totals.largest);
  const auto first_row = [&](Totals::Max which) {
    const auto earliness = static_cast<GlobalIndex>(totals.largest[which]);
    return earliness > 0 ? std::optional(A.rows() - earliness) : std::nullopt;
  };
  const double rows = std::max(1.0, sums[Totals::coupled_rows]);
  const double share = totals.largest[Totals::dominance];
  summary.traits = {.non_finite_row = first_row(Totals::non_finite),
                    .zero_diagonal_row = first_row(Totals::zero_diagonal),
                    .is_hermitian = std::abs(sums[Totals::skew]) <=
                                    std::max(1e-9, 4 * epsilon<Scalar>) * sums[Totals::off_diagonal] / std::sqrt(rows),
                    .has_one_sign = totals.largest[Totals::positive] == 0 || totals.largest[Totals::negative] == 0,
                    .has_zero_row_sums = A.rows() > 0 && totals.largest[Totals::row_sum] <= 16 * epsilon<Scalar> &&
                                         std::abs(sums[Totals::excess]) <= 2 * epsilon<Scalar> * rows,
                    .dominance = share < 1 ? share / (1 - share) : std::numeric_limits<double>::infinity(),
                    .typical_norm = std::exp2(std::round(sums[Totals::exponents] / rows)),
                    .contrast = std::max(1.0, totals.largest[Totals::norm] * totals.largest[Totals::inverse_norm])};
  const double typical = summary.traits.typical_norm;
  summary.traits.spread =
      std::max({1.0, totals.largest[Totals::any_norm] / typical, totals.largest[Totals::any_inverse] * typical});
  return summary;
}

/// Throws if the matrix holds a NaN or an infinity.
inline void require_finite(const MatrixTraits& traits) {
  if (traits.non_finite_row) fail("row {} of the matrix holds a NaN or an infinity", *traits.non_finite_row);
}

}  // namespace spargo
