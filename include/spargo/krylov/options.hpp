#pragma once

#include <cmath>
#include <functional>
#include <optional>
#include <spargo/core/error.hpp>
#include <spargo/core/scalar.hpp>

namespace spargo {

/// Called after every iteration with the method's estimate of the relative residual.
using Monitor = std::function<void(int iteration, double relative_residual)>;

/// The options of every Krylov method.
struct KrylovOptions {
  std::optional<double> rtol{};         ///< of norm(b); 1e-8, or 1e-4 in single precision
  double atol = 0;                      ///< a residual norm that is small enough whatever b is
  int max_iterations = 10000;           ///< of one solve, over all restarts
  int restart = 50;                     ///< the most basis vectors of GMRES
  Monitor monitor{};                    ///< makes a GPU wait for every iteration
  bool never_worse = false;             ///< at the iteration limit too, keep the guess if its residual is the smaller
  int directions = 10;                  ///< the most that flexible CG keeps
  double damping = 1;                   ///< the factor of Richardson's steps
  std::optional<int> check_interval{};  ///< the products between two looks at the residual; by default adaptive
  /// Asked whenever the host sees the residual, with the iteration and the residual over its target. True ends the
  /// solve as stagnated. Unlike a monitor, it lets a GPU run ahead, so it may not hear of every iteration.
  std::function<bool(int iteration, double excess)> gives_up{};

  /// Lists the fields for options as text.
  template <class List>
  void fields(List& list) {
    list("rtol", rtol, "The residual norm to reach, over that of b; 1e-8, or 1e-4 in single precision");
    list("atol", atol, "A residual norm that is small enough whatever b is");
    list("max-iterations", max_iterations, "The most iterations");
    list("restart", restart, "The most basis vectors of GMRES");
    list("never-worse", never_worse, "At the iteration limit too, keep the guess if its residual is the smaller");
    list("directions", directions, "The most directions that flexible CG keeps");
    list("damping", damping, "The factor of Richardson's steps");
    list("check-interval", check_interval,
         "The steps that the host enqueues before it looks at the residual; chosen from the rate of convergence");
  }

  /// `rtol`, or its default for the scalar.
  template <ScalarType Scalar>
  [[nodiscard]] double tolerance() const {
    return rtol.value_or(std::same_as<RealOf<Scalar>, double> ? 1e-8 : 1e-4);
  }

  /// Throws if a field is out of its range.
  void check() const {
    if (!(rtol.value_or(0) >= 0 && atol >= 0)) fail("rtol and atol must not be negative or NaN");
    if (max_iterations < 0) fail("max_iterations is {}, but must not be negative", max_iterations);
    if (restart < 1) fail("restart is {}, but must be at least 1", restart);
    if (directions < 1) fail("directions is {}, but must be at least 1", directions);
    if (!std::isfinite(damping) || damping == 0) fail("damping is {}, but must be finite and not 0", damping);
    if (check_interval.value_or(1) < 1) fail("check_interval is {}, but must be at least 1", *check_interval);
  }
};

}  // namespace spargo
