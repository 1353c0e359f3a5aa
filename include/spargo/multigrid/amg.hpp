#pragma once

#include <memory>
#include <optional>
#include <spargo/multigrid/components.hpp>
#include <spargo/multigrid/dense_level.hpp>
#include <spargo/multigrid/galerkin.hpp>
#include <spargo/multigrid/hierarchy.hpp>
#include <spargo/multigrid/matrix_transfer.hpp>
#include <spargo/multigrid/polynomial_level.hpp>
#include <spargo/multigrid/prolongator.hpp>
#include <spargo/sparse/pattern_guard.hpp>
#include <string>
#include <vector>

namespace spargo {

/// What is left empty is chosen from the matrix.
struct AmgOptions {
  int block_size = 1;                    ///< the unknowns of a node, which are consecutive rows
  std::optional<double> threshold{};     ///< of strength, against the largest coupling of a row; in [0, 1]
  std::optional<int> smoother_degree{};  ///< the products of one smoothing; 1 to 8
  int coarsest_rows = 64;                ///< a level this small is inverted; 1 to 1000
  int least_rows_per_rank = 2000;        ///< coarse levels move onto fewer ranks to keep this many

  void check() const {
    if (block_size < 1) fail("Amg: block_size is {}, but must be at least 1", block_size);
    if (!(threshold.value_or(0) >= 0 && threshold.value_or(0) <= 1)) fail("Amg: threshold must be in [0, 1]");
    if (smoother_degree.value_or(1) < 1 || smoother_degree.value_or(1) > 8) fail("Amg: smoother_degree must be 1 to 8");
    if (coarsest_rows < 1 || coarsest_rows > 1000) fail("Amg: coarsest_rows must be 1 to 1000");
  }
};

/// Smoothed-aggregation multigrid as a preconditioner, set up on the device. Coarse operators are computed in the
/// matrix's precision, and the cycle runs in that of `CycleScalar`. Copies share the hierarchy. All calls are collective.
template <CrsMatrixType Matrix, ScalarType CycleScalar = FloatOf<typename Matrix::scalar_type>>
class Amg {
 public:
  using scalar_type = typename Matrix::scalar_type;
  using device_type = typename Matrix::device_type;
  using vector_type = typename Matrix::vector_type;
  using summary_type = RowSummary<scalar_type, device_type>;

  /// `summary` saves a pass over A if the caller has it already.
  explicit Amg(const Matrix& A, const AmgOptions& options = {}, const std::optional<summary_type>& summary = {})
      : state_(std::make_shared<State>(State{.options = options, .context = A.context().pooled()})) {
    options.check();
    require_square(A, "Amg");
    A.communicator().collectively([&] {
      state_->guard = detail::PatternGuard(A.pattern());
      const Matrix fine = finest(A);
      build(fine, summary && options.block_size == 1 ? *summary : summarize(fine));
    });
  }

  /// Takes new values on the same pattern. It keeps the aggregates and the transfers, and computes the operators anew.
  void update(const Matrix& A) {
    A.communicator().collectively([&] {
      state_->guard.require_same(A.pattern(), "Amg");
      Matrix level_matrix = finest(A);
      summary_type summary = summarize(level_matrix);
      const detail::LevelScaling scaling = accept(summary.traits);
      for (std::size_t k = 0;; ++k) {
        state_->levels[k]->update(level_matrix, summary, scaling);
        if (k == state_->products.size()) break;
        state_->products[k].update(level_matrix, summary.l1_diagonal);
        level_matrix = state_->products[k].coarse();
        summary = summarize(level_matrix);
      }
    });
  }

  /// One cycle for A x = b, from a zero guess.
  void apply(const vector_type& b, const vector_type& x) const {
    const double factor = state_->hierarchy.run(b);
    scale(factor, state_->hierarchy.levels.front()->x, vector_type(x.layout(), x.values(), state_->context));
  }

  /// A positive multiple of what `apply` gives, valid until the next call.
  const Vector<CycleScalar, device_type>& direction(const vector_type& b) const {
    state_->hierarchy.run(b);
    return state_->hierarchy.levels.front()->x;
  }

  /// The levels, finest first. `to_string` makes a table of them.
  [[nodiscard]] std::vector<LevelInfo> levels() const { return state_->hierarchy.info(); }
  static std::string name() { return "AMG"; }

 private:
  using Transfer = typename Matrix::template with_scalar<CycleScalar>;
  using Level = detail::MatrixLevel<Matrix, CycleScalar>;

  struct State {
    AmgOptions options;
    Context<device_type> context;
    detail::PatternGuard guard{};
    detail::Hierarchy<CycleScalar, device_type> hierarchy{};
    std::vector<std::shared_ptr<Level>> levels{};
    std::vector<detail::GalerkinProduct<Matrix, Transfer>> products{};
  };

  [[nodiscard]] Matrix finest(const Matrix& A) const {
    const int block_size = state_->options.block_size;
    if (A.rows() % block_size != 0) fail("Amg: {} rows are not whole blocks of {}", A.rows(), block_size);
    return block_size == 1 ? A.on(state_->context) : detail::equal_components(A.on(state_->context), block_size);
  }

  detail::LevelScaling accept(const MatrixTraits& traits) {
    require_finite(traits);
    if (traits.zero_diagonal_row) {
      fail("Amg: zero diagonal in global row {}, as in a saddle point problem. Use spargo::solve", *traits.zero_diagonal_row);
    }
    const auto scaling = detail::LevelScaling::of(traits);
    state_->hierarchy.unit = scaling.unit;
    return scaling;
  }

  void build(Matrix A, summary_type summary) {
    const AmgOptions& options = state_->options;
    const detail::LevelScaling scaling = accept(summary.traits);
    const bool is_symmetric = summary.traits.is_hermitian;
    const auto add = [&](const std::shared_ptr<Level>& level) {
      level->update(A, summary, scaling);
      state_->levels.push_back(level);
      state_->hierarchy.levels.push_back(level);
    };
    for (int depth = 0;; ++depth) {
      const bool is_small = A.rows() <= options.coarsest_rows;
      const Layout together = detail::concentrate(A.row_layout(), A.rows() + 1);
      if (is_small && A.row_layout() == together) return add(std::make_shared<detail::DenseLevel<Matrix, CycleScalar>>(A));

      const Transfer P = is_small ? detail::redistribution<Transfer>(A.context(), A.row_layout(), together)
                                  : prolongator(A, summary, depth, is_symmetric);
      const bool is_last = !is_small && (P.columns() == 0 || 10 * P.columns() > 9 * A.rows());
      if (!is_last) state_->products.emplace_back(A, summary.l1_diagonal, P, 1.0);
      const int degree = options.smoother_degree.value_or(static_cast<int>(depth == 0 ? detail::tune("D0", 2) : depth == 1 ? detail::tune("D1", 2) : detail::tune("D2", 3)));
      add(std::make_shared<detail::PolynomialLevel<Matrix, CycleScalar>>(A, is_symmetric ? detail::Polynomial::chebyshev(degree) : detail::Polynomial::jacobi(degree)));
      if (is_last) return;

      using Stored = detail::MatrixTransfer<CycleScalar, device_type, typename Matrix::index_type, typename Matrix::offset_type>;
      state_->hierarchy.transfers.push_back(std::make_shared<Stored>(P, state_->products.back().restriction(), true));
      A = state_->products.back().coarse();
      summary = summarize(A);
    }
  }

  [[nodiscard]] Transfer prolongator(const Matrix& A, const summary_type& summary, int depth, bool is_symmetric) const {
    const AmgOptions& options = state_->options;
    const double threshold = options.threshold.value_or(!is_symmetric ? detail::tune("TN", 0.25) : depth == 0 ? detail::tune("T0", 0.4) : detail::tune("T1", 0.3));
    const auto graph = detail::strong_graph(A, summary, threshold, !is_symmetric);
    const auto aggregates = detail::aggregate(graph, std::max(options.least_rows_per_rank, options.coarsest_rows + 1));
    return detail::smoothed_prolongator<Transfer>(graph, aggregates, is_symmetric ? detail::tune(depth == 0 ? "W0" : "W1", 2.0 / 3) : detail::tune("WN", 0.4));
  }

  std::shared_ptr<State> state_;
};

}  // namespace spargo
