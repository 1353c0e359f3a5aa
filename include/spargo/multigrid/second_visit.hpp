#pragma once

#include <Kokkos_Core.hpp>
#include <spargo/multigrid/level.hpp>

namespace spargo::detail {

/// Keeps x and A x of a first visit, and leaves in b the residual of `weight` times that x.
template <class Scalar, class Device, class LevelRows, class Value>
SPARGO_LAUNCHER void set_aside(const Vector<Scalar, Device>& b, LevelRows rows, Value weight, Scalar* first,
                               Scalar* a_first) {
  for_each(
      b.context(), "spargo::multigrid::revisit", b.local_size(), KOKKOS_LAMBDA(int i) {
        const Value ax = rows.rhs(i) - Value(rows.r[i]);
        first[i] = rows.x[i];
        a_first[i] = Scalar(ax);
        rows.b[i] = Scalar((rows.rhs(i) - weight * ax) * rows.scale(i));
      });
}

template <class Scalar, class Device, class LevelRows>
SPARGO_LAUNCHER Sums<DoubleOf<Scalar>, 4> visit_products(const Vector<Scalar, Device>& b, LevelRows rows,
                                                         const Scalar* first, const Scalar* a_first) {
  using Value = DoubleOf<Scalar>;
  using Products = Sums<Value, 4>;
  return sum_over_rows<Products>(
      b, "spargo::multigrid::weigh", KOKKOS_LAMBDA(int i) {
        const Value x = rows.x[i];
        const Value ax = rows.rhs(i) - Value(rows.r[i]);
        return Products{{inner(x, rows.rhs(i)), inner(x, ax), inner(Value(first[i]), ax), inner(x, Value(a_first[i]))}};
      });
}

/// Lets a cycle visit a level twice: the second time for what the first left over. The two answers are added, or
/// weighted so that the residual is orthogonal to both, which is the K-cycle of Notay and Vassilevski (2008).
template <class Scalar, class Device>
class SecondVisit {
  using Value = DoubleOf<Scalar>;
  using Products = Sums<Value, 4>;

 public:
  explicit SecondVisit(const Level<Scalar, Device>& level)
      : first_(Vector<Scalar, Device>::uninitialized(level.b.layout(), level.b.context())),
        a_first_(Vector<Scalar, Device>::uninitialized(level.b.layout(), level.b.context())) {}

  /// Puts the level's x aside, and replaces its b by the residual.
  void begin(Level<Scalar, Device>& level, bool is_weighted) {
    level.compute_residual();
    weight_ = 1;
    if (is_weighted) {
      const Products sums = products(level, level.x, level.r);
      first_energy_ = sums[x_ax];
      if (magnitude(first_energy_) > 0) weight_ = sums[x_b] / first_energy_;
    }
    set_aside(level.b, rows_of(level), weight_, first_.data(), a_first_.data());
  }

  /// Joins the x that was put aside with the level's.
  void end(Level<Scalar, Device>& level, bool is_weighted) const {
    Value of_first = weight_;
    Value of_second = 1;
    if (is_weighted && magnitude(first_energy_) > 0) {
      level.compute_residual();
      const Products sums = products(level, first_, a_first_);
      const Value overlap = sums[first_ax] / first_energy_;
      const Value energy = sums[x_ax] - overlap * sums[x_afirst];
      if (magnitude(energy) > 100 * epsilon<Scalar> * magnitude(sums[x_ax])) {  // or else they are parallel
        of_second = sums[x_b] / energy;
        of_first -= overlap * of_second;
      }
    }
    combine(Scalar(of_first), first_, Scalar(of_second), level.x, level.x);
  }

  // What follows is public only because nvcc demands it of the functions around a kernel.

  struct Rows {
    Scalar* b;
    const Scalar* x;
    const Scalar* r;
    const Value* row_scale;

    [[nodiscard]] KOKKOS_FUNCTION Value scale(int i) const { return row_scale != nullptr ? row_scale[i] : Value(1); }
    [[nodiscard]] KOKKOS_FUNCTION Value rhs(int i) const {
      return scale(i) == Value(0) ? Value(0) : Value(b[i]) / scale(i);
    }
  };

  /// The inner products that `Product` names. A level offers A x only as b - r.
  static Sums<DoubleOf<Scalar>, 4> products(const Level<Scalar, Device>& level, const Vector<Scalar, Device>& first,
                                            const Vector<Scalar, Device>& a_first) {
    return visit_products(level.b, rows_of(level), first.data(), a_first.data());
  }

 private:
  enum Product { x_b, x_ax, first_ax, x_afirst };

  static Rows rows_of(const Level<Scalar, Device>& level) {
    return {level.b.data(), level.x.data(), level.r.data(), level.row_scale.data()};
  }

  Vector<Scalar, Device> first_;
  Vector<Scalar, Device> a_first_;
  Value weight_ = 1;
  Value first_energy_ = 0;
};

}  // namespace spargo::detail
