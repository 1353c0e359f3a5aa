#pragma once

#include <cmath>
#include <spargo/dense/multi_vector.hpp>

namespace spargo::detail {

/// An orthonormal basis of the vectors that a singular matrix maps to zero.
template <class Scalar, class Device>
class NullSpace {
 public:
  using vector_type = Vector<Scalar, Device>;

  NullSpace() = default;

  /// Copies the vectors. Those that depend on earlier ones are left out.
  NullSpace(const MultiVector<Scalar, Device>& vectors, const Layout& layout, const Context<Device>& context) {
    for (const vector_type& given : vectors) {
      require_layout(given.layout(), layout, "a vector of the null space");
      const vector_type v = vector_type::uninitialized(layout, context);
      copy(given, v);
      const double length = norm(v);
      if (!std::isfinite(length)) fail("a vector of the null space holds a NaN or an infinity");
      remove_from(v);
      remove_from(v);  // Gram-Schmidt needs a second pass to be orthogonal to working precision
      const double remaining = norm(v);
      if (remaining <= 1000 * epsilon<Scalar> * length) continue;
      scale(1 / remaining, v, v);
      basis_.push_back(v);
    }
  }

  static NullSpace constants(const Layout& layout, const Context<Device>& context) {
    NullSpace space;
    space.basis_.push_back(vector_type::uninitialized(layout, context));
    fill(space.basis_[0], static_cast<RealOf<Scalar>>(1 / std::sqrt(static_cast<double>(layout.size()))));
    return space;
  }

  [[nodiscard]] bool empty() const { return basis_.empty(); }

  [[nodiscard]] const MultiVector<Scalar, Device>& basis() const { return basis_; }

  void remove_from(const vector_type& x) const {
    if (!empty()) add_combination(-1, basis_, dots(basis_, x), x);
  }

  /// The norm of the part of x that lies in the space.
  [[nodiscard]] double part_of(const vector_type& x) const {
    double length = 0;
    if (empty()) return length;
    for (const auto& coefficient : dots(basis_, x)) length = std::hypot(length, magnitude(coefficient));
    return length;
  }

 private:
  MultiVector<Scalar, Device> basis_;
};

}  // namespace spargo::detail
