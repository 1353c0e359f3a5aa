#pragma once

#include <cmath>
#include <cstddef>
#include <spargo/dense/multi_vector.hpp>
#include <spargo/krylov/least_squares.hpp>
#include <utility>
#include <vector>

namespace spargo::detail {

/// An orthonormal basis V and a Hessenberg H with W = V H, for vectors w that come one by one.
///
/// It is classical Gram-Schmidt done twice, with the second time delayed until the next w comes. So a step reads the
/// basis twice and reduces once, as a single Gram-Schmidt does. The newest vector, u, and its column of H are
/// provisional: the relation holds for them, but u has been orthogonalised only once.
template <class Scalar, class Device>
class Arnoldi {
 public:
  using Value = DoubleOf<Scalar>;
  using V = Vector<Scalar, Device>;

  enum class Outcome {
    extended,
    exhausted,  ///< u turned out to be rounding error
    singular
  };

  /// Starts from a residual of norm `beta`, given normalised.
  Arnoldi(V first, double beta) : newest_(std::move(first)), basis_{newest_.data()}, beta_(beta), problem_(beta) {}

  /// This rank's part of the inner products that `extend` needs: those of the basis and w, with u and with w.
  [[nodiscard]] std::vector<Value> local_overlaps(const V& w) const {
    Columns<Scalar> columns = basis_;
    columns.push_back(w.data());
    return column_dots<Scalar, 2>(w.context(), w.local_size(), columns, {newest_.data(), w.data()});
  }

  /// Finishes u, and turns w into the next one, given the overlaps of all ranks.
  Outcome extend(const V& w, const std::vector<Value>& overlaps) {
    const std::size_t k = basis_.size() - 1;
    std::vector<Value> of_u(k + 1);
    std::vector<Value> column(k + 2);
    double u_squared = Kokkos::real(overlaps[2 * k]);
    column[k] = overlaps[2 * k + 1];
    for (std::size_t j = 0; j < k; ++j) {
      of_u[j] = overlaps[2 * j];
      column[j] = overlaps[2 * j + 1];
      u_squared -= squared_magnitude(of_u[j]);
      column[k] -= conjugate(of_u[j]) * column[j];
    }
    if (u_squared < 0.25) return Outcome::exhausted;
    of_u[k] = std::sqrt(u_squared);
    column[k] /= std::sqrt(u_squared);

    column[k + 1] = orthogonalize(w, of_u, column, Kokkos::real(overlaps[2 * k + 3]));
    if (!revise_last_column(of_u) || !append(std::move(column))) return Outcome::singular;
    provisional_.push_back(std::move(of_u));
    newest_ = w;
    basis_.push_back(w.data());
    return Outcome::extended;
  }

  [[nodiscard]] const Columns<Scalar>& basis() const { return basis_; }
  /// Column j of H, down to the entry below the diagonal.
  [[nodiscard]] const std::vector<Value>& column(int j) const { return hessenberg_[j]; }

  /// The least norm of the first residual minus W y, and that y.
  [[nodiscard]] double residual() const { return problem_.residual(); }
  [[nodiscard]] std::vector<Value> solution() const { return problem_.solution(); }

  /// The coefficients in V of the combination y of the vectors u as they were while provisional.
  [[nodiscard]] std::vector<Value> from_provisional(const std::vector<Value>& y) const {
    return times(provisional_, y, y.size());
  }
  /// The coefficients in V of W y.
  [[nodiscard]] std::vector<Value> image(const std::vector<Value>& y) const {
    return times(hessenberg_, y, y.size() + 1);
  }

 private:
  using Matrix = std::vector<std::vector<Value>>;  ///< by columns, without the zeros at their ends

  static std::vector<Value> times(const Matrix& matrix, const std::vector<Value>& y, std::size_t rows) {
    std::vector<Value> product(rows);
    for (std::size_t j = 0; j < y.size(); ++j) {
      for (std::size_t i = 0; i < matrix[j].size(); ++i) product[i] += matrix[j][i] * y[j];
    }
    return product;
  }

  /// Takes the basis out of u and w in one pass, and normalises both. Returns the length that was left of w.
  double orthogonalize(const V& w, const std::vector<Value>& of_u, const std::vector<Value>& of_w,
                       double w_squared) const {
    const std::size_t k = basis_.size() - 1;
    double left = w_squared;
    for (std::size_t j = 0; j <= k; ++j) left -= squared_magnitude(of_w[j]);
    const bool is_accurate = left > std::sqrt(epsilon<Scalar>) * w_squared && w_squared > 1e-250;
    const double divisor = is_accurate ? std::sqrt(left) : 1;

    const double u_length = Kokkos::real(of_u[k]);
    const Value along_u = of_w[k] / u_length;
    Columns<Scalar> columns = {newest_.data()};
    Combination<Scalar> new_u{newest_.data(), 1 / u_length, {Value(0)}};
    Combination<Scalar> new_w{w.data(), 1 / divisor, {-along_u / divisor}};
    for (std::size_t j = 0; j < k; ++j) {
      columns.push_back(basis_[j]);
      new_u.factors.push_back(-of_u[j] / u_length);
      new_w.factors.push_back((along_u * of_u[j] - of_w[j]) / divisor);
    }
    combine_columns<Scalar, 2>(w.context(), w.local_size(), columns, {std::move(new_u), std::move(new_w)});
    if (is_accurate) return divisor;

    const double length = spargo::norm(w);
    if (length > 0) scale(1 / length, w, w);
    return length;
  }

  /// Puts the coefficients of u in the finished basis in the place of u.
  bool revise_last_column(const std::vector<Value>& of_u) {
    if (hessenberg_.empty()) {
      problem_ = HessenbergLeastSquares<Value>(beta_ * Kokkos::real(of_u[0]));
      return true;
    }
    std::vector<Value> column = std::move(hessenberg_.back());
    const Value length = std::exchange(column.back(), 0);
    for (std::size_t j = 0; j < column.size(); ++j) column[j] += length * of_u[j];
    hessenberg_.pop_back();
    problem_.remove_last();
    return append(std::move(column));
  }

  bool append(std::vector<Value> column) {
    if (!problem_.append({column.begin(), column.end() - 1}, Kokkos::real(column.back()))) return false;
    hessenberg_.push_back(std::move(column));
    return true;
  }

  V newest_;
  Columns<Scalar> basis_;
  double beta_;
  Matrix hessenberg_;
  Matrix provisional_;
  HessenbergLeastSquares<Value> problem_;
};

}  // namespace spargo::detail
