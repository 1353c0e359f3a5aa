#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <spargo/krylov/progress.hpp>
#include <spargo/sparse/row_summary.hpp>

namespace spargo::detail {

/// How a recomputed residual compares with the tolerance.
template <class Scalar>
struct Verdict {
  double plain_norm = 0;
  RowWeights<Scalar> weights{};  ///< the norm that has to fall next
  double norm = 0;               ///< the residual in that norm
  double target = 0;

  [[nodiscard]] bool is_met() const { return norm <= target; }
  [[nodiscard]] double excess() const { return norm / target; }

  /// Below 1 if this is better than `earlier`; 0 if it is the first to leave only the scaled rows to do.
  [[nodiscard]] double relative_to(const Verdict& earlier) const {
    if (weights.is_scaled == earlier.weights.is_scaled) return norm / earlier.norm;
    return weights.is_scaled ? 0 : excess() / earlier.excess();
  }
};

/// Whether a run that ended for this reason, at this part of its first residual, has only met rounding error. After a
/// large gain that makes steps vanish and signs flip. If the system is at fault, a fresh run finds that out at once.
inline bool is_due_to_rounding(Reason reason, double norm) {
  const bool is_indefinite = reason == Reason::indefinite_matrix || reason == Reason::indefinite_preconditioner;
  return (reason == Reason::breakdown && norm < 0.1) || (is_indefinite && norm < 1e-3);
}

/// The rule that every solver shares: norm(b - A x) <= rtol norm(b).
///
/// A few huge rows, such as penalty rows, satisfy that for a wrong x. So with a stored matrix the system whose rows are
/// scaled to one size must pass as well, with ten times the tolerance, or be solved to rounding error.
template <class Scalar, class Device>
class StoppingRule {
 public:
  using vector_type = Vector<Scalar, Device>;

  StoppingRule(const KrylovOptions& options, const vector_type& b, const RowSummary<Scalar, Device>* summary)
      : b_norm_(spargo::norm(b)), rtol_(options.tolerance<Scalar>()), atol_(options.atol) {
    if (summary == nullptr) return;
    weights_ = {true, summary->l1_diagonal.data(), summary->traits.typical_norm};
    scaled_target_ = 10 * rtol_ * detail::norm(b, weights_);
  }

  [[nodiscard]] RowWeights<Scalar> row_weights() const { return weights_; }
  [[nodiscard]] double b_norm() const { return b_norm_; }
  [[nodiscard]] double target() const { return std::max(rtol_ * b_norm_, atol_); }

  [[nodiscard]] Verdict<Scalar> judge(const vector_type& r, const vector_type& x) const {
    return judge(r, x, spargo::norm(r));
  }
  [[nodiscard]] Verdict<Scalar> judge(const vector_type& r, const vector_type& x, double plain) const {
    const Verdict<Scalar> verdict{plain, {}, plain, target()};
    if (!verdict.is_met() || !weights_.is_scaled || plain <= atol_) return verdict;
    const double scaled = detail::norm(r, weights_);
    if (scaled <= scaled_target_) return verdict;
    const double rounding = 8 * epsilon<Scalar> * weights_.typical_norm * spargo::norm(x);
    return {plain, weights_, scaled, std::max(scaled_target_, rounding)};
  }

 private:
  double b_norm_;
  double rtol_;
  double atol_;
  RowWeights<Scalar> weights_;
  double scaled_target_ = 0;
};

}  // namespace spargo::detail
