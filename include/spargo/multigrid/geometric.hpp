#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <memory>
#include <optional>
#include <spargo/multigrid/amg.hpp>
#include <spargo/multigrid/grid_interpolation.hpp>
#include <spargo/multigrid/multigrid.hpp>
#include <spargo/multigrid/nodal_aggregation.hpp>
#include <type_traits>
#include <utility>

namespace spargo {
namespace detail {

/// The degree of the smoothers unless the options have one.
inline constexpr int geometric_degree = 2;

/// Keeps coarse corrections away from the unknowns that `coupling` shows to be fixed.
template <class Transfer, class Real>
SPARGO_LAUNCHER void clear_fixed_rows(const Transfer& P, const Real* coupling) {
  typename Transfer::scalar_type* value = P.values().data();
  for_each_row(
      P, "spargo::prolongator::clear_fixed", KOKKOS_LAMBDA(int i, const RowOf<Transfer>& row) {
        for (int k = 0; k < row.length && is_fixed(coupling, i); ++k) value[row.start + k] = 0;
      });
}

/// Halves a structured grid until one point is left.
template <class Matrix, class CycleScalar>
class GridCoarsening final : public Coarsening<Matrix, CycleScalar> {
  using Base = Coarsening<Matrix, CycleScalar>;
  using Step = typename Base::Step;
  using Grid = StructuredGrid<typename Matrix::device_type>;

 public:
  GridCoarsening(Grid grid, int degree, int least_rows_per_rank)
      : grid_(std::move(grid)), degree_(degree), least_rows_per_rank_(least_rows_per_rank) {}

  std::optional<Step> next(const Matrix& A, const typename Base::Summary& summary) override {
    if (A.rows() == grid_.unknowns()) return std::nullopt;
    const bool is_finest = !smoother_;
    // Rounding may hide the symmetry of a coarse matrix, so the finest decides.
    if (is_finest)
      smoother_ = summary.traits.is_hermitian ? Polynomial::chebyshev(degree_) : Polynomial::jacobi(degree_);
    const Grid fine = std::exchange(grid_, grid_.coarsened(least_rows_per_rank_));
    const auto P = interpolation<typename Step::Transfer>(fine, grid_, A.context());
    // If all rows are dominant, none stands out as fixed, and an update may yet need the coarse levels.
    if (is_finest && summary.traits.dominance > isolating_dominance) clear_fixed_rows(P, summary.coupling.data());
    return Step{.level = std::make_shared<PolynomialLevel<Matrix, CycleScalar>>(A, *smoother_),
                .prolongator = P,
                .is_fixed_point = true};
  }

 private:
  Grid grid_;
  int degree_;
  int least_rows_per_rank_;
  std::optional<Polynomial> smoother_;
};

}  // namespace detail

/// Geometric multigrid for a matrix on a structured grid, with Galerkin coarse operators. Collective.
template <CrsMatrixType Matrix, ScalarType CycleScalar = FloatOf<typename Matrix::scalar_type>>
Amg<Matrix, CycleScalar> geometric_multigrid(const StructuredGrid<typename Matrix::device_type>& grid, const Matrix& A,
                                             const typename Amg<Matrix, CycleScalar>::Options& options = {}) {
  require_layout(A.row_layout(), grid.layout(), "the matrix on the grid");
  if (options.block_size != 1) fail("geometric_multigrid: leave block_size at 1; the grid knows its unknowns");
  return {A,
          std::make_unique<detail::GridCoarsening<Matrix, CycleScalar>>(
              grid, options.smoother_degree.value_or(detail::geometric_degree), options.least_rows_per_rank),
          options};
}

/// For `rediscretized_multigrid`.
struct RediscretizationOptions {
  Cycle cycle = Cycle::v;                          ///< the shape of the cycle
  int smoother_degree = detail::geometric_degree;  ///< the products of one smoothing; 1 to 8
  int bottom_rows = 64;                            ///< a level this small goes to `Amg`
  int least_rows_per_rank = 2000;                  ///< coarse levels move onto fewer ranks to keep this many
};

/// Geometric multigrid whose coarse operators are `discretize(coarse grid)`. They must be scaled as finite elements or
/// volumes are, with each equation integrated over its cell. An update calls `discretize` again. Collective.
template <CrsMatrixType Matrix, ScalarType CycleScalar = FloatOf<typename Matrix::scalar_type>, class Discretize>
requires std::is_invocable_r_v < Matrix, const Discretize&, const StructuredGrid<typename Matrix::device_type>
& > Multigrid<typename Matrix::scalar_type, CycleScalar, typename Matrix::device_type> rediscretized_multigrid(
        StructuredGrid<typename Matrix::device_type> grid, Matrix A, Discretize discretize,
        const RediscretizationOptions& options = {}) {
  using Transfer = typename Matrix::template with_scalar<CycleScalar>;
  require_layout(A.row_layout(), grid.layout(), "the matrix on the grid");
  Multigrid<typename Matrix::scalar_type, CycleScalar, typename Matrix::device_type> multigrid(options.cycle);
  A.communicator().collectively([&] {
    do {
      multigrid.add_level(A, options.smoother_degree);
      const auto fine = std::exchange(grid, grid.coarsened(options.least_rows_per_rank));
      multigrid.add_transfer(interpolation<Transfer>(fine, grid, A.context().pooled()));
      A = discretize(grid);
      multigrid.on_update([A, grid, discretize, guard = detail::PatternGuard(A.pattern())] {
        const Matrix changed = discretize(grid);
        guard.require_same(changed.pattern(), "rediscretized_multigrid");
        copy(A.context(), changed.values(), A.values());
      });
    } while (A.rows() > std::max(options.bottom_rows, grid.unknowns()));
    multigrid.add_level(A, Amg<Matrix, CycleScalar>(A));
  });
  return multigrid;
}

}  // namespace spargo
