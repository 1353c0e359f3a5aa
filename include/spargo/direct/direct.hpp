#pragma once

#include <array>
#include <memory>
#include <optional>
#include <spargo/direct/gathered.hpp>
#include <spargo/direct/pivoted_lu.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/sparse/pattern_guard.hpp>
#include <string>
#include <utility>

namespace spargo {

/// A sparse LU factorisation of any square matrix. The host chooses the pivots; the device factors and solves.
///
/// A matrix on several ranks is gathered to rank 0. All calls are collective, and copies share their state.
template <CrsMatrixType Matrix>
class Direct {
 public:
  using scalar_type = typename Matrix::scalar_type;
  using device_type = typename Matrix::device_type;
  using vector_type = typename Matrix::vector_type;

  /// Analyses and factors A. Throws if it is singular, or if its factors would not fit.
  explicit Direct(const Matrix& A, const DirectOptions& options = {}) : Direct(analyze(A, options)) { factor(); }

  /// Only analyses A, in about as much memory as A takes. Look at `estimate()`, then call `factor()`.
  static Direct analyze(const Matrix& A, const DirectOptions& options = {}) {
    options.check();
    require_square(A, "Direct");
    return A.communicator().collectively([&] { return Direct(std::make_shared<State>(A, options)); });
  }

  /// Factors the matrix that was given to `analyze`.
  void factor() {
    change_factors([](auto& lu, const Matrix& whole) { lu.factor(whole); });
  }

  /// Factors new values on the same pattern. If the old pivots do not suit them, it analyses again.
  void update(const Matrix& A) {
    const Region region("spargo::direct::update");
    state_->guard.require_same(A.pattern(), "Direct");
    change_factors([&](auto& lu, const Matrix& whole) {
      state_->take(A);
      lu.refactor(whole);
    });
  }

  /// z = A^-1 r, by one pass through the factors. z may be r.
  void apply(const vector_type& r, const vector_type& z) const { Factors{state_.get()}.apply(r, z); }

  /// Solves A x = b, and refines x until its residual meets the tolerance, with better pivots if need be.
  /// The x that is given is not read.
  SolveResult solve(const vector_type& b, const vector_type& x) {
    State& state = *state_;
    state.require_factors();
    return state.A.communicator().collectively([&] {
      if (b.data() == x.data() && b.data() != nullptr) fail("b and x must be different vectors");
      if (!state.summary) state.summary = summarize(state.A);
      if (!state.refinement) {
        state.refinement.emplace(state.A, Factors{&state},
                                 KrylovOptions{.rtol = state.rtol, .max_iterations = 20, .never_worse = true});
      }
      fill(state.A.context(), x.values(), scalar_type(0));
      for (int iterations = 0;;) {
        SolveResult result = state.refinement->solve(b, x, state.summary);
        result.iterations = iterations += result.iterations;
        result.solver = name();
        if (result.converged() || result.reason == Reason::inconsistent || !strengthen()) return result;
      }
    });
  }

  /// The memory and the work of the factors, as analysed last.
  [[nodiscard]] const DirectEstimate& estimate() const { return state_->estimate; }
  /// How often pivots have been chosen.
  [[nodiscard]] int analyses() const { return state_->analyses; }

  static std::string name() { return "sparse LU"; }
  [[nodiscard]] Description describe() const {
    return {fmt::format("{}, {:.0f} entries, {:.3g} MB", name(), estimate().entries, 1e-6 * estimate().bytes)};
  }

 private:
  struct State;

  /// The preconditioner of the refinement, which the state owns and so must not own the state.
  struct Factors {
    const State* state;

    void apply(const vector_type& r, const vector_type& z) const {
      const Region region("spargo::direct::apply");
      require_layout(r.layout(), state->A.row_layout(), "r");
      require_layout(z.layout(), state->A.row_layout(), "z");
      state->require_factors();
      state->gathered.on_whole_vectors(r.data(), z.data(), [&](auto* b, auto* x) { state->lu.solve(b, x); });
    }
  };

  struct State {
    State(const Matrix& matrix, const DirectOptions& options)
        : A(matrix), guard(A.pattern()), gathered(A), lu(gathered.matrix(), options), rtol(options.rtol) {
      share_figures();
    }

    void take(const Matrix& changed) {
      A = changed.on(A.context());
      summary.reset();
      if (refinement) refinement->update(A);
      gathered.update(A);
    }

    void require_factors() const {
      if (!is_factored) fail("Direct: there are no factors. A call of factor or update must succeed first");
    }

    /// Tells every rank what rank 0 found.
    void share_figures() {
      const DirectEstimate own = lu.estimate();
      std::array figures{own.bytes, own.entries, own.flops, static_cast<double>(lu.analyses())};
      A.communicator().max_each(figures);
      estimate = {figures[0], figures[1], figures[2]};
      analyses = static_cast<int>(figures[3]);
    }

    Matrix A;
    detail::PatternGuard guard;
    detail::Gathered<Matrix> gathered;
    detail::PivotedLu<Matrix> lu;
    std::optional<double> rtol;
    DirectEstimate estimate;
    int analyses = 0;
    bool is_factored = false;
    std::optional<RowSummary<scalar_type, device_type>> summary;
    std::optional<Fgmres<Matrix, Factors>> refinement;
  };

  explicit Direct(std::shared_ptr<State> state) : state_(std::move(state)) {}

  template <class Change>
  void change_factors(const Change& change) {
    state_->is_factored = false;
    state_->A.communicator().collectively([&] { change(state_->lu, state_->gathered.matrix()); });
    state_->is_factored = true;
    state_->share_figures();
  }

  /// Returns whether the factors have changed.
  bool strengthen() {
    const int before = analyses();
    change_factors([](auto& lu, const Matrix& whole) { lu.strengthen(whole); });
    return analyses() > before;
  }

  std::shared_ptr<State> state_;
};

}  // namespace spargo
