#pragma once

#include <optional>
#include <spargo/direct/direct.hpp>
#include <spargo/runtime/forecast.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace spargo::detail {

/// Knows what an exact factorisation would cost, and analyses the matrix only once that may pay. All is collective.
template <CrsMatrixType Matrix>
class LastResort {
 public:
  LastResort(const CostModel& costs, std::optional<double> memory_limit) : costs_(costs), memory_limit_(memory_limit) {}

  /// Whether factoring A fits in memory and is faster than `seconds` of something else.
  bool beats(const Matrix& A, double seconds) {
    if (!obstacle_.empty()) return false;
    const double analysis = analysed_ ? 0 : costs_.analysis();
    if (analysis + factorization_.value_or(0) > seconds) return false;
    if (!factorization_) {
      obstacle_ = look_at(A);
      if (!obstacle_.empty()) forget_values();
    }
    return obstacle_.empty() && *factorization_ <= seconds;
  }

  /// Throws if the factors do not fit.
  Direct<Matrix> factor(const Matrix& A) {
    if (!analysed_) analyse(A);
    Direct<Matrix> direct = *std::exchange(analysed_, std::nullopt);
    direct.factor();
    return direct;
  }

  /// An analysis holds for one set of values, but its estimate for the pattern.
  void forget_values() { analysed_.reset(); }

  /// Why it is out of the question, if it is.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }

 private:
  [[nodiscard]] double memory_limit(const Matrix& A) const {
    return A.communicator().min(memory_limit_.value_or(host_memory() / 2));
  }

  void analyse(const Matrix& A) {
    analysed_ = Direct<Matrix>::analyze(A, {.allow_singular = true, .memory_limit = memory_limit(A)});
  }

  /// Returns the obstacle.
  std::string look_at(const Matrix& A) {
    const double limit = memory_limit(A);
    const auto obstacle = [&](std::string_view how, double bytes, double seconds) {
      if (bytes > limit)
        return fmt::format("{} {:.3g} GB, but the limit is {:.3g} GB", how, 1e-9 * bytes, 1e-9 * limit);
      return seconds > costs_.longest_wait() ? fmt::format("{} {:.0f} seconds", how, seconds) : std::string();
    };
    std::string found = obstacle("its analysis alone would take about", costs_.analysis_bytes(), costs_.analysis());
    if (!found.empty()) return found;
    try {
      analyse(A);
    } catch (const Error& error) {
      return error.what();
    }
    factorization_ = costs_.factorization(analysed_->estimate());
    return obstacle("its factors would take about", analysed_->estimate().bytes, *factorization_);
  }

  CostModel costs_;
  std::optional<double> memory_limit_;
  std::optional<Direct<Matrix>> analysed_;
  std::optional<double> factorization_;  ///< in seconds
  std::string obstacle_;
};

}  // namespace spargo::detail
