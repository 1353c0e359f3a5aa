#pragma once

#include <cmath>
#include <spargo/core/scalar.hpp>
#include <utility>
#include <vector>

namespace spargo::detail {

/// Minimises norm(beta e_1 - H y) for an upper Hessenberg H that grows by columns, with Givens rotations.
template <class Value>
class HessenbergLeastSquares {
 public:
  explicit HessenbergLeastSquares(double beta) : rhs_{Value(beta)} {}

  /// Appends a column, given down to its diagonal, with the entry below that. False if H has become singular.
  bool append(std::vector<Value> column, double below) {
    const std::size_t k = triangle_.size();
    for (std::size_t i = 0; i < k; ++i) rotate(rotations_[i], column[i], column[i + 1]);
    const double length = std::hypot(magnitude(column[k]), below);
    if (!(length > 0) || !std::isfinite(length)) return false;
    rotations_.push_back({column[k] / length, below / length});
    column[k] = length;
    triangle_.push_back(std::move(column));
    unrotated_ = rhs_[k];
    rhs_.push_back(0);
    rotate(rotations_[k], rhs_[k], rhs_[k + 1]);
    return true;
  }

  /// Undoes the latest `append`.
  void remove_last() {
    triangle_.pop_back();
    rotations_.pop_back();
    rhs_.pop_back();
    rhs_.back() = unrotated_;
  }

  [[nodiscard]] int size() const { return static_cast<int>(triangle_.size()); }
  [[nodiscard]] double residual() const { return magnitude(rhs_.back()); }

  [[nodiscard]] std::vector<Value> solution() const {
    std::vector<Value> y(rhs_.begin(), rhs_.end() - 1);
    for (int j = size() - 1; j >= 0; --j) {
      y[j] /= Kokkos::real(triangle_[j][j]);
      for (int i = 0; i < j; ++i) y[i] -= triangle_[j][i] * y[j];
    }
    return y;
  }

 private:
  struct Rotation {
    Value cosine;
    double sine;
  };

  static void rotate(const Rotation& by, Value& upper, Value& lower) {
    const Value first = conjugate(by.cosine) * upper + by.sine * lower;
    lower = by.cosine * lower - by.sine * upper;
    upper = first;
  }

  std::vector<std::vector<Value>> triangle_;
  std::vector<Rotation> rotations_;
  std::vector<Value> rhs_;
  Value unrotated_ = 0;
};

}  // namespace spargo::detail
