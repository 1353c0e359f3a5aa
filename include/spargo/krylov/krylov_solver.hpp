#pragma once

#include <chrono>
#include <cmath>
#include <optional>
#include <spargo/dense/multi_vector.hpp>
#include <spargo/krylov/operator.hpp>
#include <spargo/krylov/stopping_rule.hpp>
#include <string>
#include <utility>

namespace spargo::detail {

/// The summary of a stored matrix as it is now, and nothing for other operators.
template <Operator A>
std::optional<RowSummary<typename A::scalar_type, typename A::device_type>> summary_of(const A& op) {
  if constexpr (requires { summarize(op); }) {
    return summarize(op);
  } else {
    return std::nullopt;
  }
}

template <class Vector>
void require_finite(const Vector& x, std::string_view what) {
  if (const auto row = first_non_finite(x)) fail("row {} of {} is a NaN or an infinity", *row, what);
}

/// What all Krylov methods share: the checks of the input, the stopping rule and the work vectors.
///
/// A `Method` adds `label` and `iterate(r, e, progress)`, which solves A e = r from e = 0, for an r of norm 1 that it
/// may overwrite. So no method meets numbers near the ends of the range, and none decides that it has converged.
template <class Method, Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner>
class KrylovSolver {
 public:
  using scalar_type = typename Op::scalar_type;
  using device_type = typename Op::device_type;
  using vector_type = typename Op::vector_type;
  using summary_type = RowSummary<scalar_type, device_type>;

  /// Keeps shallow copies of the operator and the preconditioner.
  KrylovSolver(Op A, Preconditioner M, KrylovOptions options = {})
      : operator_(std::move(A)), preconditioner_(std::move(M)), options_(std::move(options)) {
    options_.check();
    require_square(operator_, Method::label);
  }
  explicit KrylovSolver(Op A, KrylovOptions options = {}) requires std::same_as<Preconditioner, Identity>
      : KrylovSolver(std::move(A), Identity(), std::move(options)) {}

  /// Solves A x = b, starting from the x that is given. If that fails, x is no worse than before, except that the
  /// iterate at an iteration limit is always returned. Collective.
  SolveResult solve(const vector_type& b, const vector_type& x) {
    return operator_.row_layout().communicator().collectively([&] { return solve(b, x, summary_of(operator_)); });
  }

  /// The same, for a caller that has summarised the matrix already.
  SolveResult solve(const vector_type& b, const vector_type& x, const std::optional<summary_type>& summary) {
    require_layout(b.layout(), operator_.row_layout(), "b");
    require_layout(x.layout(), operator_.row_layout(), "x");
    if (b.data() == x.data() && b.data() != nullptr) fail("b and x must be different vectors");
    if (summary) spargo::require_finite(summary->traits);
    const auto start = std::chrono::steady_clock::now();
    SolveResult result = run(here(b), here(x), summary ? &*summary : nullptr);
    operator_.context().fence();
    result.solver = name();
    result.solve_seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return result;
  }

  /// As a preconditioner: iterates from z = 0 until the method believes that it is done, without checking.
  void apply(const vector_type& r, const vector_type& z) {
    int iterations = 0;
    Progress<scalar_type> progress{options_, iterations, options_.tolerance<scalar_type>()};
    const double size = spargo::norm(here(r));
    fill(here(z), 0);
    if (!(size > 0) || options_.max_iterations == 0) return;
    scale(1 / size, r, vector(own_, 0));
    static_cast<Method&>(*this).iterate(vector(own_, 0), here(z), progress);
    scale(size, z, here(z));
  }

  /// Takes a matrix with new values, and passes it on to the preconditioner.
  void update(const Op& A) {
    require_layout(A.row_layout(), operator_.row_layout(), "the new matrix");
    update_preconditioner(preconditioner_, A);
    operator_ = A;
  }

  [[nodiscard]] std::string name() const { return fmt::format("{} with {}", Method::label, name_of(preconditioner_)); }
  KrylovOptions& options() { return options_; }
  Preconditioner& preconditioner() { return preconditioner_; }

 protected:
  [[nodiscard]] const Op& matrix() const { return operator_; }

  /// Work vector k, made on first use and then kept.
  vector_type work(int k) { return vector(work_, k); }

  vector_type vector(MultiVector<scalar_type, device_type>& store, int k) const {
    while (store.count() <= k)
      store.push_back(vector_type::uninitialized(operator_.row_layout(), operator_.context().pooled()));
    return store[k];
  }

 private:
  /// The user's vector, with its kernels on the solver's instance.
  [[nodiscard]] vector_type here(const vector_type& x) const { return {x.layout(), x.values(), operator_.context()}; }

  SolveResult run(const vector_type& b, const vector_type& x, const summary_type* summary) {
    const StoppingRule<scalar_type, device_type> rule(options_, b, summary);
    const double x_norm = spargo::norm(x);
    if (!std::isfinite(rule.b_norm())) require_finite(b, "b");
    if (!std::isfinite(x_norm)) require_finite(x, "the initial guess");
    if (rule.b_norm() == 0) {
      fill(x, 0);
      return {};
    }

    const vector_type r = vector(own_, 0);
    const vector_type candidate = vector(own_, 1);
    if (x_norm > 0) residual(operator_, b, x, r);
    vector_type current_residual = x_norm > 0 ? r : b;
    Verdict<scalar_type> verdict = rule.judge(current_residual, x);
    SolveResult result;
    const auto end = [&](Reason reason) {
      result.reason = reason;
      result.residual_norm = verdict.plain_norm;
      result.relative_residual = verdict.plain_norm / rule.b_norm();
      return result;
    };
    if (!verdict.is_met() && is_inconsistent(b, summary, rule.target(), candidate)) return end(Reason::inconsistent);

    for (int fruitless_runs = 0; !verdict.is_met(); current_residual = r) {
      if (result.iterations >= options_.max_iterations) return end(Reason::iteration_limit);
      // A run after the first repairs a near miss, so it aims lower.
      const double reduction = (result.iterations == 0 ? 1 : 0.5) / verdict.excess();
      Progress<scalar_type> progress{options_,
                                     result.iterations,
                                     std::max(reduction, epsilon<scalar_type> / 8),
                                     verdict.weights,
                                     verdict.plain_norm / rule.b_norm(),
                                     summary == nullptr || summary->traits.is_hermitian};
      scale(1 / verdict.norm, current_residual, r);
      fill(candidate, 0);
      const Reason belief = static_cast<Method&>(*this).iterate(r, candidate, progress);
      axpby(1, x, static_cast<RealOf<scalar_type>>(verdict.norm), candidate);
      residual(operator_, b, candidate, r);

      const Verdict<scalar_type> next = rule.judge(r, candidate);
      const double gain = next.plain_norm <= rule.target() && !verdict.weights.is_scaled ? 0
                          : next.weights.is_scaled == verdict.weights.is_scaled          ? next.norm / verdict.norm
                                                                                : next.excess() / verdict.excess();
      const bool is_kept = next.is_met() || gain < 1 || (belief == Reason::iteration_limit && std::isfinite(next.norm));
      if (!is_kept) return end(belief == Reason::converged ? Reason::stagnated : belief);
      copy(candidate, x);
      verdict = next;
      if (verdict.is_met()) break;
      if (belief != Reason::converged && !(belief == Reason::breakdown && gain < 0.5)) return end(belief);
      if (!(gain > 0 && gain < 0.5) && ++fruitless_runs == 4) return end(Reason::stagnated);
    }
    return end(Reason::converged);
  }

  /// Whether constants are in the null space of a symmetric matrix, and b has too much of them.
  static bool is_inconsistent(const vector_type& b, const summary_type* summary, double target,
                              const vector_type& ones) {
    if (summary == nullptr || !summary->traits.is_hermitian || !summary->traits.has_zero_row_sums) return false;
    fill(ones, 1);
    return magnitude(dot(ones, b)) > target * std::sqrt(static_cast<double>(b.size()));
  }

  Op operator_;
  Preconditioner preconditioner_;
  KrylovOptions options_;
  MultiVector<scalar_type, device_type> own_;
  MultiVector<scalar_type, device_type> work_;
};

}  // namespace spargo::detail

/// Declares a method's constructors to class template argument deduction, which does not see inherited ones.
#define SPARGO_KRYLOV_DEDUCTION(Method)                                              \
  template <Operator Op>                                                             \
  Method(Op, KrylovOptions = {}) -> Method<Op, Identity>;                            \
  template <Operator Op, PreconditionerFor<typename Op::vector_type> Preconditioner> \
  Method(Op, Preconditioner, KrylovOptions = {})->Method<Op, Preconditioner>
