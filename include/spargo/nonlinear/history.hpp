#pragma once

#include <algorithm>
#include <spargo/dense/multi_vector.hpp>
#include <spargo/nonlinear/progress.hpp>
#include <vector>

namespace spargo::detail {

/// The latest pairs (u, v) of vectors, oldest first, and the inner products of each u with its own and later vectors.
/// With those at hand an iteration needs a few reductions, whatever the depth.
template <class V>
class History {
 public:
  using Value = DoubleOf<typename V::scalar_type>;
  using Columns = MultiVector<typename V::scalar_type, typename V::device_type>;

  /// Forgets the pairs, and keeps their memory if it suits x.
  void clear(const V& x) {
    if (!us_.empty() && !is_like(us_.front(), x)) *this = {};
    products_.clear();
  }

  [[nodiscard]] int size() const { return static_cast<int>(products_.size()); }
  [[nodiscard]] Columns us() const { return columns(us_); }
  [[nodiscard]] Columns vs() const { return columns(vs_); }

  /// conj(u_i)' w_j for i <= j, where w_j is what `push` got with pair j.
  [[nodiscard]] Value product(int i, int j) const { return products_[j][i]; }

  /// Appends (a u, a v), in place of the oldest pair if there are `depth`. The products are those with a w.
  void push(double a, const V& u, const V& v, const V& w, int depth) {
    if (size() == depth) drop_oldest();
    if (size() == std::ssize(us_)) make_like(u, us_.emplace_back(), vs_.emplace_back());
    scale(a, u, us_[size()]);
    scale(a, v, vs_[size()]);
    products_.emplace_back();
    products_.back() = dots(us(), w);
    for (Value& value : products_.back()) value *= a;
  }

 private:
  void drop_oldest() {
    std::rotate(us_.begin(), us_.begin() + 1, us_.end());
    std::rotate(vs_.begin(), vs_.begin() + 1, vs_.end());
    products_.erase(products_.begin());
    for (std::vector<Value>& column : products_) column.erase(column.begin());
  }

  [[nodiscard]] Columns columns(const std::vector<V>& store) const {
    Columns result;
    for (int j = 0; j < size(); ++j) result.push_back(store[j]);
    return result;
  }

  std::vector<V> us_, vs_;
  std::vector<std::vector<Value>> products_;
};

}  // namespace spargo::detail
