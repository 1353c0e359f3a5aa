#pragma once

#include <Kokkos_Core.hpp>
#include <cmath>
#include <limits>
#include <optional>
#include <spargo/core/algorithms.hpp>
#include <spargo/core/scalar.hpp>
#include <spargo/parallel/layout.hpp>
#include <utility>
#include <vector>

namespace spargo {

/// The rows of a vector that this rank owns. Copies share the values, as copies of a view do.
template <ScalarType Scalar, DeviceType Device = DefaultDevice>
class Vector {
 public:
  using scalar_type = Scalar;
  using device_type = Device;

  Vector() = default;

  /// Zeros. `layout` may be a plain number of rows.
  explicit Vector(const Layout& layout, const Context<Device>& context = {}) : Vector(uninitialized(layout, context)) {
    fill(context, values_, Scalar(0));
    if (!context.is_pooled()) context.fence();  // the vector may be used next on another instance
  }

  /// Wraps a view without a copy.
  template <ViewOf<Scalar, Device> View>
  explicit Vector(const View& view, const Context<Device>& context = {}) : Vector(view.extent(0), view, context) {}

  /// Wraps memory that the device can reach and that outlives the vector.
  Vector(const Layout& layout, Scalar* values, const Context<Device>& context = {})
      : Vector(layout, Array<Scalar, Device>(values, layout.local_size()), context) {}

  /// Wraps this rank's rows, given as a view or an array.
  Vector(Layout layout, Array<Scalar, Device> values, Context<Device> context = {})
      : context_(std::move(context)), layout_(std::move(layout)), values_(std::move(values)) {
    if (values_.size() != layout_.local_size()) {
      fail("Vector: {} values were given for {} rows", values_.size(), layout_.local_size());
    }
  }

  static Vector uninitialized(const Layout& layout, const Context<Device>& context) {
    return {layout, Array<Scalar, Device>(context, "spargo::Vector", layout.local_size()), context};
  }

  [[nodiscard]] const Context<Device>& context() const { return context_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const Communicator& communicator() const { return layout_.communicator(); }
  /// The rows of all ranks.
  [[nodiscard]] GlobalIndex size() const { return layout_.size(); }
  [[nodiscard]] int local_size() const { return layout_.local_size(); }

  [[nodiscard]] Scalar* data() const { return values_.data(); }
  [[nodiscard]] const Array<Scalar, Device>& values() const { return values_; }
  [[nodiscard]] Kokkos::View<Scalar*, Device> view() const { return values_.view(); }

 private:
  Context<Device> context_;
  Layout layout_;
  Array<Scalar, Device> values_;
};

/// This rank's rows, copied to the host.
template <class Scalar, class Device>
std::vector<Scalar> to_host(const Vector<Scalar, Device>& x) {
  return to_host(x.context(), x.values());
}

/// x = value.
template <class Scalar, class Device>
void fill(const Vector<Scalar, Device>& x, std::type_identity_t<Scalar> value) {
  fill(x.context(), x.values(), value);
}

/// y = a x, in y's precision. The old y is not read.
template <class From, class To, class Device>
SPARGO_LAUNCHER void scale(std::type_identity_t<DoubleOf<To>> a, const Vector<From, Device>& x,
                           const Vector<To, Device>& y) {
  require_layout(x.layout(), y.layout(), "x");
  const From* xs = x.data();
  To* ys = y.data();
  for_each(
      y.context(), Traffic("spargo::scale", y.local_size(), sizeof(From) + sizeof(To)), y.local_size(),
      KOKKOS_LAMBDA(int i) { ys[i] = To(a * DoubleOf<From>(xs[i])); });
}

/// y = x, in y's precision.
template <class From, class To, class Device>
void copy(const Vector<From, Device>& x, const Vector<To, Device>& y) {
  scale(1.0, x, y);
}

/// z = a x + b y. z may be x or y.
template <class Scalar, class Device>
SPARGO_LAUNCHER void combine(std::type_identity_t<Scalar> a, const Vector<Scalar, Device>& x,
                             std::type_identity_t<Scalar> b, const Vector<Scalar, Device>& y,
                             const Vector<Scalar, Device>& z) {
  require_layout(x.layout(), z.layout(), "x");
  require_layout(y.layout(), z.layout(), "y");
  if (b == Scalar(0)) return scale(a, x, z);  // y may hold NaN
  const Scalar* xs = x.data();
  const Scalar* ys = y.data();
  Scalar* zs = z.data();
  for_each(
      z.context(), Traffic("spargo::combine", z.local_size(), 3 * sizeof(Scalar)), z.local_size(),
      KOKKOS_LAMBDA(int i) { zs[i] = a * xs[i] + b * ys[i]; });
}

/// y = a x + b y.
template <class Scalar, class Device>
void axpby(std::type_identity_t<Scalar> a, const Vector<Scalar, Device>& x, std::type_identity_t<Scalar> b,
           const Vector<Scalar, Device>& y) {
  combine(a, x, b, y, y);
}

/// y += a x.
template <class Scalar, class Device>
void axpy(std::type_identity_t<Scalar> a, const Vector<Scalar, Device>& x, const Vector<Scalar, Device>& y) {
  combine(a, x, Scalar(1), y, y);
}

/// The sum of `body(i)` over the rows of all ranks, in one pass. `body` may also update row i of any vector, which
/// is how updates and reductions are fused. `Sum` is double, `Kokkos::complex<double>`, or `Sums` of either.
template <class Sum, class Scalar, class Device, class Body>
Sum sum_over_rows(const Vector<Scalar, Device>& x, const char* label, const Body& body) {
  return x.communicator().sum(reduce<Sum>(x.context(), label, x.local_size(), body));
}

/// conj(x)' y.
template <class Scalar, class Device>
SPARGO_LAUNCHER DoubleOf<Scalar> dot(const Vector<Scalar, Device>& x, const Vector<Scalar, Device>& y) {
  require_layout(y.layout(), x.layout(), "y");
  const Scalar* xs = x.data();
  const Scalar* ys = y.data();
  return sum_over_rows<DoubleOf<Scalar>>(
      x, Traffic("spargo::dot", x.local_size(), (xs == ys ? 1 : 2) * sizeof(Scalar)),
      KOKKOS_LAMBDA(int i) { return inner(xs[i], ys[i]); });
}

namespace detail {

/// The norm of the numbers `entry(i)`, of any magnitude: if their squares leave the range, they are scaled first.
template <class Scalar, class Device, class Entry>
SPARGO_LAUNCHER double norm_of(const Vector<Scalar, Device>& x, const Entry& entry,
                               std::size_t entry_bytes = sizeof(Scalar)) {
  double unit = 1;
  for (bool is_scaled = false;; is_scaled = true) {
    const double squares = sum_over_rows<double>(
        x, Traffic("spargo::norm", x.local_size(), entry_bytes),
        KOKKOS_LAMBDA(int i) { return squared_magnitude(entry(i) * unit); });
    if (is_scaled || !(squares < 1e-250 || squares > 1e250)) return std::sqrt(squares) / unit;
    unit = squares < 1 ? 0x1p600 : 0x1p-600;
  }
}

}  // namespace detail

/// The Euclidean norm.
template <class Scalar, class Device>
SPARGO_LAUNCHER double norm(const Vector<Scalar, Device>& x) {
  const Scalar* xs = x.data();
  return detail::norm_of(
      x, KOKKOS_LAMBDA(int i) { return DoubleOf<Scalar>(xs[i]); });
}

/// The global index of the first row that is NaN or infinite.
template <class Scalar, class Device>
SPARGO_LAUNCHER std::optional<GlobalIndex> first_non_finite(const Vector<Scalar, Device>& x) {
  const Scalar* xs = x.data();
  const GlobalIndex first = x.layout().first();
  const auto local = reduce<Smallest<double>>(
      x.context(), "spargo::find_non_finite", x.local_size(), KOKKOS_LAMBDA(int i) {
        return is_finite(xs[i]) ? Smallest<double>{} : Smallest<double>{static_cast<double>(first + i)};
      });
  const Smallest<double> row{x.communicator().min(local.value)};
  return row.found() ? std::optional(static_cast<GlobalIndex>(row.value)) : std::nullopt;
}

}  // namespace spargo
