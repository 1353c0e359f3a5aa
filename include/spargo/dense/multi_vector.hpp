#pragma once

#include <Kokkos_Core.hpp>
#include <span>
#include <spargo/core/columns.hpp>
#include <spargo/dense/vector.hpp>
#include <utility>
#include <vector>

namespace spargo {

/// Vectors of one layout. Copies share the values.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
class MultiVector {
 public:
  using vector_type = Vector<Scalar, Device>;

  MultiVector() = default;

  /// `count` columns of zeros.
  MultiVector(const Layout& layout, int count, const Context<Device>& context = {}) {
    if (count < 0) fail("MultiVector: the number of columns is {}", count);
    for (int j = 0; j < count; ++j) columns_.emplace_back(layout, context);
  }

  /// Wraps the columns of a two-dimensional `LayoutLeft` view without a copy.
  template <class View>
  requires Kokkos::is_view_v<View> &&(View::rank() == 2)
      MultiVector(const Layout& layout, const View& view, const Context<Device>& context = {}) {
    for (std::size_t j = 0; j < view.extent(1); ++j)
      columns_.emplace_back(layout, Kokkos::subview(view, Kokkos::ALL, j), context);
  }
  template <class View>
  requires Kokkos::is_view_v<View> &&
      (View::rank() == 2) explicit MultiVector(const View& view, const Context<Device>& context = {})
      : MultiVector(view.extent(0), view, context) {}

  /// The number of columns.
  [[nodiscard]] int count() const { return static_cast<int>(columns_.size()); }
  [[nodiscard]] bool empty() const { return columns_.empty(); }
  const vector_type& operator[](int j) const { return columns_[j]; }
  [[nodiscard]] auto begin() const { return columns_.begin(); }
  [[nodiscard]] auto end() const { return columns_.end(); }

  /// The address of each column, for kernels.
  [[nodiscard]] std::vector<const Scalar*> data() const {
    std::vector<const Scalar*> addresses;
    addresses.reserve(columns_.size());
    for (const vector_type& column : columns_) addresses.push_back(column.data());
    return addresses;
  }

  /// Appends a column without copying its values.
  void push_back(vector_type column) {
    if (!empty()) require_layout(column.layout(), columns_.front().layout(), "the new column");
    columns_.push_back(std::move(column));
  }

  /// The first `n` columns.
  [[nodiscard]] MultiVector first(int n) const {
    if (n < 0 || n > count()) fail("MultiVector: {} of its {} columns were asked for", n, count());
    MultiVector part;
    part.columns_.assign(columns_.begin(), columns_.begin() + n);
    return part;
  }

 private:
  std::vector<vector_type> columns_;
};

namespace detail {

/// conj(columns[j])' x over all ranks.
template <class Scalar, class Device>
std::vector<DoubleOf<Scalar>> dots_with(const Columns<Scalar>& columns, const Vector<Scalar, Device>& x) {
  std::vector<DoubleOf<Scalar>> result = column_dots<Scalar, 1>(x.context(), x.local_size(), columns, {x.data()});
  x.communicator().sum_each(std::span(result));
  return result;
}

/// y = own y + the sum of factors[j] columns[j]. See `combine_columns`.
template <class Scalar, class Device>
void combine_into(const Vector<Scalar, Device>& y, double own, const Columns<Scalar>& columns,
                  std::vector<DoubleOf<Scalar>> factors) {
  combine_columns<Scalar, 1>(y.context(), y.local_size(), columns, {{y.data(), own, std::move(factors)}});
}

}  // namespace detail

/// conj(V[j])' x for every column, with one pass over the columns and one reduction over the ranks for all.
template <class Scalar, class Device>
std::vector<DoubleOf<Scalar>> dots(const MultiVector<Scalar, Device>& V, const Vector<Scalar, Device>& x) {
  if (!V.empty()) require_layout(x.layout(), V[0].layout(), "x");
  return detail::dots_with(V.data(), x);
}

/// y += a * (the sum of coefficients[j] V[j]), with one pass over the columns.
template <class Scalar, class Device>
void add_combination(double a, const MultiVector<Scalar, Device>& V, std::vector<DoubleOf<Scalar>> coefficients,
                     const Vector<Scalar, Device>& y) {
  if (std::ssize(coefficients) != V.count())
    fail("{} coefficients were given for {} columns", coefficients.size(), V.count());
  if (!V.empty()) require_layout(y.layout(), V[0].layout(), "y");
  for (DoubleOf<Scalar>& coefficient : coefficients) coefficient *= a;
  detail::combine_into(y, 1, V.data(), std::move(coefficients));
}

}  // namespace spargo
