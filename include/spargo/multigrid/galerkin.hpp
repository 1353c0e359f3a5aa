#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <optional>
#include <spargo/multigrid/coarse_operator.hpp>
#include <spargo/sparse/add_rows.hpp>
#include <spargo/sparse/row_accumulator.hpp>
#include <spargo/sparse/row_fetch.hpp>
#include <spargo/sparse/transpose.hpp>
#include <utility>

namespace spargo::detail {

/// The rounding error of a coarse entry over the absolute sum of its terms, with what the levels above have added.
template <class Scalar>
inline constexpr double galerkin_noise = (sizeof(RealOf<Scalar>) == 8 ? 256 : 8) * epsilon<Scalar>;

/// Row I of R A P: first row I of R A, in the work table, and then that times P. No product of two is ever stored.
template <class Scalar, class Low, class Index, class Offset>
struct GalerkinRecipe {
  static constexpr Summation summation = Summation::bounded;
  using Value = DoubleOf<Scalar>;
  Rows<Low, Index, Offset> R;
  RowAdder<Scalar, Index, Offset> A;
  RowAdder<Low, Index, Offset> P;
  const double* bounds;  ///< of each row's absolute sum

  template <class Team, class Table>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, int row, Table& work, Table& result) const {
    work.set_bound(bounds[row]);
    result.set_bound(bounds[row]);
    const auto r = R[row];
    A.template add<8>(
        team, work, r.length, [&](int k) { return r.column(k); }, [&](int k) { return Value(r.values[k]); });
    team.barrier();
    P.template add<4>(
        team, result, work.size(), [&](int k) { return work.column(k); }, [&](int k) { return work.value(k); });
  }

  /// A floating piece that has become one node leaves only rounding error on the diagonal, which must not be inverted.
  [[nodiscard]] KOKKOS_FORCEINLINE_FUNCTION Value tidy(int row, int column, Value sum) const {
    return row == column && magnitude(sum) < galerkin_noise<Scalar> * bounds[row] ? Value(0) : sum;
  }
};

template <class Matrix>
SPARGO_LAUNCHER double largest_row_sum(const Matrix& P) {
  return for_each_row<Largest<double>>(
             P, "spargo::galerkin::norm",
             KOKKOS_LAMBDA(int /*i*/, const RowOf<Matrix>& row) {
               double sum = 0;
               for (int k = 0; k < row.length; ++k) sum += magnitude(row.values[k]);
               return Largest<double>{sum};
             })
      .value;
}

/// factor * |R| |l1_diagonal|.
template <class Transfer, class Scalar, class Device = typename Transfer::device_type>
SPARGO_LAUNCHER Array<double, Device> galerkin_bounds(const Transfer& R, const Scalar* l1_diagonal, double factor) {
  using Offset = typename Transfer::offset_type;
  const Array<double, Device> bounds(R.context().pooled(), "spargo::galerkin::bounds", R.local_rows());
  const auto rows = rows_of(R);
  double* bound = bounds.data();
  segmented_sum<Nothing, double>(
      R.context(), "spargo::galerkin::bounds", Segments<Offset>{rows.offsets, R.local_rows(), R.pattern().entries()},
      KOKKOS_LAMBDA(Offset k) { return magnitude(rows.values[k]) * magnitude(l1_diagonal[rows.columns[k]]); },
      KOKKOS_LAMBDA(int i, double sum) { bound[i] = factor * sum; });
  return bounds;
}

/// The same pattern in the numbering of a halo with more ghosts.
template <class Device, class Index, class Offset>
SPARGO_LAUNCHER Pattern<Device, Index, Offset> renumbered(const Pattern<Device, Index, Offset>& pattern,
                                                          const Halo<Device>& columns) {
  Pattern<Device, Index, Offset> result = pattern;
  result.columns = columns;
  if (columns.size() == pattern.columns.size()) return result;
  result.indices = {pattern.context, "spargo::columns", pattern.entries()};
  const IndexMap from = pattern.columns.map();
  const IndexMap to = columns.map();
  const Index* old_column = pattern.indices.data();
  Index* column = result.indices.data();
  for_each(
      pattern.context, "spargo::renumber", pattern.entries(),
      KOKKOS_LAMBDA(std::int64_t k) { column[k] = to.local(from, static_cast<int>(old_column[k])); });
  return result;
}

/// The coarse operator conj(P)' A P, and the restriction conj(P)'. Each rank multiplies with its own rows of A, and the
/// coarse rows are then folded onto their owners, wherever P's column layout puts them. Collective.
template <class Matrix, class Transfer>
class GalerkinProduct final : public CoarseOperator<Matrix, Transfer> {
  using Scalar = typename Matrix::scalar_type;
  using Device = typename Matrix::device_type;
  using Index = typename Matrix::index_type;
  using Offset = typename Matrix::offset_type;
  using Recipe = GalerkinRecipe<Scalar, typename Transfer::scalar_type, Index, Offset>;
  using Fold = RowFold<Device, Index, Offset>;

 public:
  /// `norm_of_p` bounds the absolute row sums of P on all ranks. A `test_space` takes the place of P on the left;
  /// its entries lie in columns that P has on this rank. A product that has more entries than `budget` is unusable.
  GalerkinProduct(const Matrix& A, const Array<Scalar, Device>& l1_diagonal, const Transfer& P, double norm_of_p,
                  const std::optional<Transfer>& test_space = std::nullopt,
                  std::optional<std::int64_t> budget = std::nullopt)
      : extended_p_(RowFetch<Device, Index, Offset>(P.pattern(), A.halo()).apply(P)),
        norm_of_p_(std::max(1.0, norm_of_p)) {
    const Region region("spargo::amg::galerkin");
    const Transfer& left = test_space ? *test_space : P;
    const auto transposed =
        transpose_locally(test_space ? renumbered(left.pattern(), extended_p_.halo()) : own_rows_of_p(P.pattern()));
    local_r_ = Transfer(transposed.pattern);
    transpose_values(transposed, left.values().data(), local_r_.values().data(), Conjugate::yes);

    const auto bounds = galerkin_bounds(local_r_, l1_diagonal.data(), norm_of_p_);
    const Halo<Device>& coarse = extended_p_.halo();
    // The estimate is rough, and counts an entry once for each rank that adds to it.
    const std::int64_t expected = accumulator_.estimate(A.context(), label, recipe(A, bounds), coarse.size());
    if (budget && A.communicator().sum(expected) > 8 * *budget) return;
    const Matrix local = accumulator_.build(A.context(), label, recipe(A, bounds), coarse.size(), coarse);
    local_pattern_ = local.pattern();
    fold_ = Fold(local_pattern_, coarse);
    coarse_ = {fold_.pattern(), fold_.apply(local.values())};
    is_usable_ = !budget || coarse_.entries() <= *budget;
  }

  [[nodiscard]] bool is_usable() const { return is_usable_; }

  [[nodiscard]] Matrix take_coarse() override { return std::exchange(coarse_, {}); }
  /// This rank's part of the coarse matrix, ghost rows included.
  [[nodiscard]] const typename Matrix::pattern_type& local_pattern() const { return local_pattern_; }

  [[nodiscard]] Restriction<Transfer> restriction() const override { return {local_r_, extended_p_.halo()}; }

  /// The numeric phase, for new values of A and the same P.
  [[nodiscard]] Matrix update(const Matrix& A, const Array<Scalar, Device>& l1_diagonal) override {
    const Region region("spargo::amg::galerkin");
    const auto bounds = galerkin_bounds(local_r_, l1_diagonal.data(), norm_of_p_);
    const Matrix coarse(fold_.pattern());
    const auto local = fold_.local_values(coarse.values(), local_pattern_.entries());
    accumulator_.refill(label, recipe(A, bounds), local_pattern_, local.data());
    fold_.apply(local, coarse.values());
    return coarse;
  }

 private:
  static constexpr const char* label = "spargo::galerkin";

  /// The pattern of P in the numbering of `extended_p_`, which begins with it.
  [[nodiscard]] typename Transfer::pattern_type own_rows_of_p(typename Transfer::pattern_type pattern) const {
    pattern.columns = extended_p_.halo();
    pattern.indices = extended_p_.indices().slice(0, pattern.entries());
    return pattern;
  }

  [[nodiscard]] Recipe recipe(const Matrix& A, const Array<double, Device>& bounds) const {
    return {rows_of(local_r_), decltype(Recipe::A)::of(A), decltype(Recipe::P)::of(extended_p_), bounds.data()};
  }

  Transfer extended_p_;
  double norm_of_p_;
  Transfer local_r_;
  RowAccumulator<Matrix> accumulator_;
  typename Matrix::pattern_type local_pattern_;
  Fold fold_;
  Matrix coarse_;
  bool is_usable_ = false;
};

}  // namespace spargo::detail
