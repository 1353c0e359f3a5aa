#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <spargo/core/region.hpp>
#include <spargo/precond/fill_patterns.hpp>
#include <spargo/precond/triangular_factors.hpp>
#include <spargo/sparse/pattern_guard.hpp>
#include <spargo/sparse/whole_blocks.hpp>
#include <string>
#include <string_view>

namespace spargo {

/// For `Ilu` and `IncompleteCholesky`.
struct IluOptions {
  int fill = 0;                            ///< the levels of fill
  std::optional<double> drop_tolerance{};  ///< chooses the fill by size, as a share of a row's mean entry
  int most_fill = 20;                      ///< with a drop tolerance, in a row of each factor
  std::optional<int> block_size{};         ///< the unknowns of a node; if empty, that of the matrix's dense blocks
  bool shift = false;                      ///< strengthens the diagonal until no pivot is zero
  int factor_sweeps = 0;                   ///< that approximate the factors in parallel; 0 eliminates exactly
  /// How the triangular systems are solved.
  TriangularSolve triangular_solve = TriangularSolve::levels;
  int solve_sweeps = 3;  ///< on each triangle, if it is solved by sweeps

  template <class List>
  void fields(List& list) {
    list("fill", fill, "The levels of fill");
    list("drop-tolerance", drop_tolerance, "Chooses the fill by size: keeps what exceeds this share of a mean entry");
    list("most-fill", most_fill, "With a drop tolerance, the most fill in a row of each factor");
    list("block-size", block_size, "The unknowns of a node; by default the size of the matrix's dense blocks");
    list("shift", shift, "Strengthens the diagonal until no pivot is zero, instead of reporting one");
    list("factor-sweeps", factor_sweeps, "Approximates the factors by this many parallel sweeps; 0 eliminates exactly");
    list("triangular-solve", triangular_solve, "How the triangular systems are solved");
    list("solve-sweeps", solve_sweeps, "The Jacobi sweeps on each triangle, if it is solved by sweeps");
  }

  void check(std::string_view who) const {
    if (fill < 0) fail("{}: fill is {}, but must not be negative", who, fill);
    if (!(drop_tolerance.value_or(0) >= 0)) fail("{}: drop_tolerance must not be negative or NaN", who);
    if (drop_tolerance && fill > 0) fail("{}: give either fill or drop_tolerance, not both", who);
    if (most_fill < 0) fail("{}: most_fill is {}, but must not be negative", who, most_fill);
    if (factor_sweeps < 0) fail("{}: factor_sweeps is {}, but must not be negative", who, factor_sweeps);
    if (solve_sweeps < 1) fail("{}: solve_sweeps is {}, but must be at least 1", who, solve_sweeps);
  }
};

namespace detail {

/// The largest size up to 8 of which this rank's rows are all dense blocks. ILU(k) on such blocks is the same
/// preconditioner as on single entries, with fewer indices, fewer levels, and pivoting within each block.
template <class Device, class Index, class Offset>
int dense_block_size(const Pattern<Device, Index, Offset>& pattern) {
  const int n = pattern.local_rows();
  const Pattern<Device, Index, Offset> own{pattern.context, Layout(n), Halo<Device>(Layout(n)), pattern.offsets,
                                           pattern.indices};
  for (int size = 8; size > 1; --size) {
    if (n > size && n % size == 0 && own.entries() % (size * size) == 0 && has_whole_blocks(own, size)) return size;
  }
  return 1;
}

/// What `Ilu` and `IncompleteCholesky` share, which is all but the test of a pivot and the cure for a bad one.
template <ScalarType Scalar, DeviceType Device>
class IncompleteFactorization {
 public:
  using vector_type = Vector<Scalar, Device>;

  /// Factorises new values on the same pattern. Collective.
  template <class Index, class Offset>
  void update(const CrsMatrix<Scalar, Device, Index, Offset>& A) {
    const Region region("spargo::ilu::update");
    guard_.require_same(A.pattern(), name());
    readiness_.change(A.communicator(), [&] { factorize(A); });
  }

  /// r and z may be the same vector.
  void apply(const vector_type& r, const vector_type& z) const {
    const Region region("spargo::ilu::apply");
    readiness_.require(is_cholesky_ ? "IncompleteCholesky" : "Ilu");
    require_layout(r.layout(), layout_, "r");
    require_layout(z.layout(), layout_, "z");
    state_->factors.solve(r.data(), z.data());
  }

  [[nodiscard]] std::string name() const {
    const char* kind = is_cholesky_ ? "IC" : "ILU";
    return options_.drop_tolerance ? fmt::format("{}T({:g})", kind, *options_.drop_tolerance)
                                   : fmt::format("{}({})", kind, options_.fill);
  }

  /// The numbers stored in this rank's factors.
  [[nodiscard]] std::int64_t local_entries() const { return state_->factors.split().entries(); }
  /// The size of this rank's blocks.
  [[nodiscard]] int block_size() const { return state_->factors.split().block_size; }
  /// By how much this rank strengthened its diagonal, relatively; 0 if every pivot was good.
  [[nodiscard]] double shift() const { return state_->shift; }

 protected:
  template <class Matrix>
  IncompleteFactorization(const Matrix& A, const IluOptions& options, bool is_cholesky)
      : options_(options), is_cholesky_(is_cholesky), layout_(A.row_layout()), guard_(A.pattern()) {
    const Region region("spargo::ilu::setup");
    options.check(name());
    require_square(A, name());
    require_split_blocks(layout_, options.block_size.value_or(1), name());
    A.communicator().collectively([&] {
      state_ = std::make_shared<State>(State{analyse(A)});
      factorize(A);
    });
  }

 private:
  static constexpr double first_shift = 1e-3;
  static constexpr double last_shift = 1e3;

  struct State {
    TriangularFactors<Scalar, Device> factors;
    double shift = 0;
  };

  template <class Matrix>
  [[nodiscard]] TriangularFactors<Scalar, Device> analyse(const Matrix& A) const {
    const int size = options_.block_size ? *options_.block_size : dense_block_size(A.pattern());
    Graph<Device> graph = graph_to_factor(A.pattern(), size, name());
    const bool has_colours = options_.triangular_solve == TriangularSolve::colours;
    const Ordering<Device> ordering = has_colours ? colour_ordering(graph) : Ordering<Device>();
    graph = renumbered(graph, ordering);
    if (options_.fill > 0) graph = with_levels_of_fill(graph, options_.fill);
    if (options_.drop_tolerance) {
      const SplitMatrix<Scalar, Device> own(graph, ordering, size);
      load_split(A, own);
      graph = ThresholdElimination(own, *options_.drop_tolerance, options_.most_fill).pattern().on(own.context);
    }
    if (is_cholesky_) graph = symmetrized(graph);
    const int solve_sweeps = options_.triangular_solve == TriangularSolve::sweeps ? options_.solve_sweeps : 0;
    return {graph, ordering, size, solve_sweeps, options_.factor_sweeps == 0};
  }

  /// Manteuffel's remedy for a bad pivot: start again on a stronger diagonal.
  template <class Matrix>
  void factorize(const Matrix& A) const {
    double& shift = state_->shift;
    for (shift = 0;; shift = shift > 0 ? 4 * shift : first_shift) {
      const Smallest<int> node =
          attempt(A, {.of_itself = is_cholesky_ ? shift : 0, .of_row = is_cholesky_ ? 0 : shift});
      if (!node.found()) return;
      if (!(is_cholesky_ || options_.shift) || shift > last_shift) report(node.value);
    }
  }

  template <class Matrix>
  [[nodiscard]] Smallest<int> attempt(const Matrix& A, DiagonalBoost boost) const {
    const TriangularFactors<Scalar, Device>& factors = state_->factors;
    factors.load(A, boost, name());
    if (options_.factor_sweeps == 0) return factors.factorize(is_cholesky_);

    // Chow and Patel's fixed-point iteration. A sweep reads other rows from the sweep before, so that it repeats.
    const SplitMatrix<Scalar, Device>& split = factors.split();
    const Array<Scalar, Device> U(split.context, "spargo::upper", split.upper.size());
    Smallest<int> failure = factors.divide_by_diagonal();
    for (int sweep = 0; sweep < options_.factor_sweeps; ++sweep) {
      copy(split.context, split.upper, U);
      factors.load(A, boost, name());
      failure = factors.factorize_with(U, is_cholesky_);
    }
    return failure;
  }

  [[noreturn]] void report(int node) const {
    const Communicator& ranks = layout_.communicator();
    const std::string where = fmt::format("global row {}{}", layout_.first() + GlobalIndex{node} * block_size(),
                                          ranks.is_serial() ? "" : fmt::format(" (rank {})", ranks.rank()));
    if (is_cholesky_)
      fail("{}: the matrix is not positive definite at {}. Use spargo::Ilu or spargo::Direct", name(), where);
    fail("{}: {} {}. Reorder the matrix{} or use spargo::Direct", name(),
         block_size() > 1 ? "singular pivot block at" : "zero pivot in", where, options_.shift ? "" : ", set shift");
  }

  IluOptions options_;
  bool is_cholesky_;
  Layout layout_;
  PatternGuard guard_;
  Readiness readiness_;
  std::shared_ptr<State> state_;
};

}  // namespace detail

/// Incomplete LU factors of each rank's own block of a matrix. Copies share them and their work space.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
class Ilu : public detail::IncompleteFactorization<Scalar, Device> {
 public:
  /// Throws on a zero pivot, unless `options.shift` is set. Collective.
  template <class Index, class Offset>
  explicit Ilu(const CrsMatrix<Scalar, Device, Index, Offset>& A, const IluOptions& options = {})
      : detail::IncompleteFactorization<Scalar, Device>(A, options, false) {}
};

/// Incomplete L D L' factors of each rank's own block of a Hermitian positive definite matrix, for CG. Both triangles
/// are kept, so that both solves read rows. Copies share them and their work space.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
class IncompleteCholesky : public detail::IncompleteFactorization<Scalar, Device> {
 public:
  /// Always strengthens the diagonal until all pivots are positive. Collective.
  template <class Index, class Offset>
  explicit IncompleteCholesky(const CrsMatrix<Scalar, Device, Index, Offset>& A, const IluOptions& options = {})
      : detail::IncompleteFactorization<Scalar, Device>(A, options, true) {}
};

}  // namespace spargo
