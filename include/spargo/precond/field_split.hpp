#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <spargo/direct/new_values.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/precond/fields.hpp>
#include <spargo/precond/schur_approximation.hpp>
#include <spargo/precond/schwarz.hpp>
#include <string>
#include <utility>
#include <vector>

namespace spargo {
namespace detail {

/// The blocks and solvers of a `FieldSplit`, and the ways to combine them.
template <CrsMatrixType Matrix>
class SplitSystem {
  using Scalar = typename Matrix::scalar_type;
  using Device = typename Matrix::device_type;
  using V = typename Matrix::vector_type;
  using Options = FieldSplitOptions<Scalar, Device>;

 public:
  SplitSystem(const Matrix& A, const std::optional<Matrix>& schur_matrix, const Options& options)
      : options_(options), guard_(A.pattern()), schur_matrix_(schur_matrix) {
    options.check();
    require_finite_rows(A, "FieldSplit");
    for (const IndexSet<Device>& set : fields_of(A, options))
      fields_.push_back(
          {set, V::uninitialized(set.layout(), A.context()), V::uninitialized(set.layout(), A.context())});
    check_fields();
    for (int row = 0; row < count(); ++row) {
      for (int column = 0; column < count(); ++column) {
        if (!needs_block(row, column)) continue;
        blocks_.try_emplace({row, column}, A, fields_[row].set, fields_[column].set);
        block(row, column).prepare_products();
      }
    }
    if (is_schur() && !schur_matrix && options.schur_approximation == SchurApproximation::diagonal)
      approximation_.emplace(A, fields_[0].set, fields_[1].set, block(0, 1));
    for_each_solver(A, [&](int field, const Matrix& M) { fields_[field].solver = make_solver(field, M); });
    if (is_schur() && options.schur_iterations > 0) prepare_schur_iteration(A.context());
  }
  SplitSystem(const SplitSystem&) = delete;  // the iteration on the Schur complement points here
  SplitSystem& operator=(const SplitSystem&) = delete;

  void update(const Matrix& A) {
    guard_.require_same(A.pattern(), "FieldSplit");
    readiness_.change(A.communicator(), [&] {
      require_finite_rows(A, "FieldSplit");
      for (const auto& [place, submatrix] : blocks_) submatrix.copy_values(A);
      for_each_solver(A, [&](int field, const Matrix& M) { fields_[field].solver.update(M); });
    });
  }

  void apply(const V& r, const V& z) {
    readiness_.require("FieldSplit");
    for (const Field& field : fields_) field.set.take(r, field.r);
    is_schur() ? eliminate() : sweep();
    for (const Field& field : fields_) field.set.put(field.z, z);
  }

  [[nodiscard]] std::string name() const {
    return fmt::format("{} field split", is_schur() ? "Schur" : word(options_.variant));
  }

  [[nodiscard]] Description describe() const {
    Description tree{is_schur() ? fmt::format("{}: {} factors", name(), word(options_.schur_factors)) : name()};
    for (int k = 0; k < count(); ++k) {
      tree.parts.push_back(
          {fmt::format("field {}: {} rows", k, fields_[k].set.layout().size()),
           {k == 1 && schur_iteration_ ? schur_iteration_->describe() : fields_[k].solver.describe()}});
    }
    return tree;
  }

 private:
  struct Field {
    IndexSet<Device> set;
    V r;
    V z;
    AnyPreconditioner<Matrix> solver{};
  };

  template <class Enum>
  static const char* word(Enum value) {
    return words(value)[static_cast<std::size_t>(value)];
  }

  [[nodiscard]] int count() const { return static_cast<int>(fields_.size()); }
  [[nodiscard]] bool is_schur() const { return options_.variant == FieldSplitVariant::schur; }
  [[nodiscard]] const Matrix& block(int row, int column) const { return blocks_.at({row, column}).result(); }

  [[nodiscard]] bool needs_block(int row, int column) const {
    return is_schur() || column == row || (column < row && options_.variant == FieldSplitVariant::multiplicative);
  }

  /// The right-hand side of field `row` loses what the solution of field `column` accounts for.
  void subtract(int row, int column) const {
    multiply_add(-1, block(row, column), fields_[column].z, 1, fields_[row].r, fields_[row].r);
  }

  void solve(int field) {
    if (field == 1 && schur_iteration_) return schur_iteration_->apply(fields_[1].r, fields_[1].z);
    fields_[field].solver.apply(fields_[field].r, fields_[field].z);
  }

  void sweep() {
    for (int field = 0; field < count(); ++field) {
      for (int earlier = 0; earlier < field; ++earlier) {
        if (needs_block(field, earlier)) subtract(field, earlier);
      }
      solve(field);
    }
  }

  void eliminate() {
    const SchurFactors factors = options_.schur_factors;
    if (factors != SchurFactors::upper) solve(0);
    if (factors == SchurFactors::lower || factors == SchurFactors::full) subtract(1, 0);
    solve(1);
    if (factors == SchurFactors::diagonal) scale(-1, fields_[1].z, fields_[1].z);
    if (factors == SchurFactors::upper || factors == SchurFactors::full) {
      subtract(0, 1);
      solve(0);
    }
  }

  void check_fields() const {
    if (std::ssize(options_.solvers) > count())
      fail("FieldSplit: {} solvers were given for {} fields", options_.solvers.size(), count());
    if (is_schur() && count() != 2) fail("FieldSplit: a Schur complement needs 2 fields, not {}", count());
    if (!schur_matrix_) return;
    if (!is_schur()) fail("FieldSplit: a Schur matrix needs the variant schur");
    require_layout(schur_matrix_->row_layout(), fields_[1].set.layout(), "FieldSplit: the Schur matrix");
  }

  [[nodiscard]] AnyPreconditioner<Matrix> make_solver(int field, const Matrix& M) const {
    if (field < std::ssize(options_.solvers) && options_.solvers[field]) return options_.solvers[field].make(M);
    return Schwarz(M);
  }

  /// Calls `set_up(field, matrix)` with what each solver is to invert.
  template <class SetUp>
  void for_each_solver(const Matrix& A, const SetUp& set_up) {
    if (approximation_) schur_matrix_ = approximation_->compute(A, block(0, 0), block(0, 1));
    for (int field = 0; field < count(); ++field) {
      try {
        A.communicator().collectively(
            [&] { set_up(field, field == 1 && schur_matrix_ ? *schur_matrix_ : block(field, field)); });
      } catch (const Error& error) {
        const IndexSet<Device>& set = fields_[field].set;
        fail_from_inner(error, fmt::format("FieldSplit, field {}", field), set.layout(),
                        [&](int i) { return set.whole().first() + element(A.context(), set.rows(), i); });
      }
    }
  }

  /// Flexible GMRES on A11 - A10 A00^-1 A01, with the solver of the first field for that inverse.
  void prepare_schur_iteration(const Context<Device>& context) {
    const V coupled = V::uninitialized(fields_[0].set.layout(), context);
    const V eliminated = V::uninitialized(fields_[0].set.layout(), context);
    const auto complement = [this, coupled, eliminated](const V& x, const V& y) {
      block(0, 1).apply(x, coupled);
      fields_[0].solver.apply(coupled, eliminated);
      block(1, 1).apply(x, y);
      multiply_add(-1, block(1, 0), eliminated, 1, y, y);
    };
    schur_iteration_.emplace(MatrixFree<Scalar, Device>(fields_[1].set.layout(), complement, context),
                             fields_[1].solver,
                             KrylovOptions{.rtol = options_.schur_rtol, .max_iterations = options_.schur_iterations});
  }

  Options options_;
  PatternGuard guard_;
  Readiness readiness_;
  std::vector<Field> fields_;
  std::map<std::pair<int, int>, Submatrix<Matrix>> blocks_;
  std::optional<Matrix> schur_matrix_;
  std::optional<DiagonalSchurComplement<Matrix>> approximation_;
  std::optional<Fgmres<MatrixFree<Scalar, Device>, AnyPreconditioner<Matrix>>> schur_iteration_;
};

}  // namespace detail

/// A block preconditioner with a solver for each field of unknowns. Copies share their state. All calls are collective.
template <CrsMatrixType Matrix>
class FieldSplit {
 public:
  using scalar_type = typename Matrix::scalar_type;
  using device_type = typename Matrix::device_type;
  using vector_type = typename Matrix::vector_type;
  using Options = FieldSplitOptions<scalar_type, device_type>;

  explicit FieldSplit(const Matrix& A, const Options& options = {}) { build(A, std::nullopt, options); }

  /// Makes the solver of the second field from `S`, which stands for A11 - A10 A00^-1 A01, sign included: for Stokes
  /// flow, minus the pressure mass matrix over the viscosity. `update` reads the values that S has then.
  FieldSplit(const Matrix& A, const Matrix& S, const Options& options) { build(A, S, options); }

  /// Takes new values on the same pattern, and passes them on to the solvers. The fields stay.
  void update(const Matrix& A) {
    const Region region("spargo::field_split::update");
    system_->update(A);
  }

  /// z = M r.
  void apply(const vector_type& r, const vector_type& z) const {
    const Region region("spargo::field_split::apply");
    system_->apply(r, z);
  }

  [[nodiscard]] std::string name() const { return system_->name(); }
  [[nodiscard]] Description describe() const { return system_->describe(); }

 private:
  void build(const Matrix& A, const std::optional<Matrix>& S, const Options& options) {
    require_square(A, "FieldSplit");
    const Region region("spargo::field_split::setup");
    A.communicator().collectively(
        [&] { system_ = std::make_shared<detail::SplitSystem<Matrix>>(A.on(A.context().pooled()), S, options); });
  }

  std::shared_ptr<detail::SplitSystem<Matrix>> system_;
};

}  // namespace spargo
