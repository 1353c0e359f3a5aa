#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <span>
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

/// As many columns as one kernel takes. A short batch is padded with zero multiples of its last column.
template <class Scalar>
struct ColumnBatch {
  static constexpr int width = 8;
  const Scalar* column[width];
  int count;

  template <class Device>
  ColumnBatch(const MultiVector<Scalar, Device>& V, int first) : count(std::min(width, V.count() - first)) {
    for (int j = 0; j < width; ++j) column[j] = V[first + std::min(j, count - 1)].data();
  }
};

}  // namespace detail

/// conj(V[j])' x for every column, with one pass over x for eight columns and one reduction over the ranks for all.
template <class Scalar, class Device>
SPARGO_LAUNCHER std::vector<DoubleOf<Scalar>> dots(const MultiVector<Scalar, Device>& V,
                                                   const Vector<Scalar, Device>& x) {
  using Batch = detail::ColumnBatch<Scalar>;
  using Sum = Sums<DoubleOf<Scalar>, Batch::width>;
  if (!V.empty()) require_layout(x.layout(), V[0].layout(), "x");
  std::vector<DoubleOf<Scalar>> result;
  const Scalar* xs = x.data();
  for (int first = 0; first < V.count(); first += Batch::width) {
    const Batch batch(V, first);
    const Sum sums = reduce<Sum>(
        x.context(), Traffic("spargo::dots", x.local_size(), (batch.count + 1) * sizeof(Scalar)), x.local_size(),
        KOKKOS_LAMBDA(int i) {
          Sum terms;
          for (int j = 0; j < Batch::width; ++j) terms[j] = inner(batch.column[j][i], xs[i]);
          return terms;
        },
        Batch::width);
    result.insert(result.end(), sums.value, sums.value + batch.count);
  }
  x.communicator().sum_each(std::span(result));
  return result;
}

/// y += a * (the sum of coefficients[j] V[j]), with one pass over y for eight columns.
template <class Scalar, class Device>
SPARGO_LAUNCHER void add_combination(double a, const MultiVector<Scalar, Device>& V,
                                     const std::vector<DoubleOf<Scalar>>& coefficients,
                                     const Vector<Scalar, Device>& y) {
  using Batch = detail::ColumnBatch<Scalar>;
  if (std::ssize(coefficients) != V.count())
    fail("{} coefficients were given for {} columns", coefficients.size(), V.count());
  if (!V.empty()) require_layout(y.layout(), V[0].layout(), "y");
  Scalar* ys = y.data();
  for (int first = 0; first < V.count(); first += Batch::width) {
    const Batch batch(V, first);
    Sums<Scalar, Batch::width> factors;
    for (int j = 0; j < batch.count; ++j) factors[j] = Scalar(a * coefficients[first + j]);
    for_each(
        y.context(), Traffic("spargo::add_combination", y.local_size(), (batch.count + 2) * sizeof(Scalar)),
        y.local_size(),
        KOKKOS_LAMBDA(int i) {
          Scalar sum = ys[i];
          for (int j = 0; j < Batch::width; ++j) sum += factors[j] * batch.column[j][i];
          ys[i] = sum;
        },
        Batch::width);
  }
}

}  // namespace spargo
