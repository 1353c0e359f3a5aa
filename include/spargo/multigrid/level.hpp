#pragma once

#include <cstddef>
#include <cstdint>
#include <spargo/dense/vector.hpp>
#include <string>
#include <vector>

namespace spargo::detail {

/// One grid of a hierarchy, with its vectors: an operator and a smoother, or the solver of the coarsest grid.
template <class Scalar, class Device>
class Level {
 public:
  using vector_type = Vector<Scalar, Device>;

  Level(const Layout& layout, const Context<Device>& context, std::size_t spares = 0)
      : b(vector_type::uninitialized(layout, context)),
        x(vector_type::uninitialized(layout, context)),
        r(vector_type::uninitialized(layout, context)) {
    while (spare.size() < spares) spare.push_back(vector_type::uninitialized(layout, context));
  }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;
  virtual ~Level() = default;

  /// Smooths x from a zero guess. May overwrite r.
  virtual void smooth() = 0;
  /// Smooths the x that is there. May overwrite r.
  virtual void improve() = 0;
  /// r = b - A x, without `row_scale`.
  virtual void compute_residual() = 0;

  /// The stored entries on this rank.
  [[nodiscard]] virtual std::int64_t entries() const = 0;
  [[nodiscard]] virtual std::string describe() const = 0;

  vector_type b, x, r;
  std::vector<vector_type> spare;  ///< for the smoother
  /// If not empty, b holds the right-hand side times these, which saves the smoother from reading them at every step.
  Array<DoubleOf<Scalar>, Device> row_scale;
};

/// The way between two levels.
template <class Scalar, class Device>
class Transfer {
 public:
  virtual ~Transfer() = default;
  /// coarse.b = R fine.r, times the coarse row scale.
  virtual void restrict_residual(const Level<Scalar, Device>& fine, const Level<Scalar, Device>& coarse) = 0;
  /// fine.x += P coarse.x.
  virtual void add_correction(const Level<Scalar, Device>& coarse, const Level<Scalar, Device>& fine) = 0;
};

}  // namespace spargo::detail
