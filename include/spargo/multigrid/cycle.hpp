#pragma once

#include <array>

namespace spargo {

/// How a multigrid cycle solves each coarse problem above the last.
enum class Cycle {
  v,  ///< by one cycle
  w,  ///< by two cycles
  f,  ///< by an F-cycle and then a V-cycle
  k,  ///< by two cycles, combined as in a Krylov method; not a linear operator, so the solver must be flexible
};
constexpr auto words(Cycle /*type*/) { return std::array{"v", "w", "f", "k"}; }

}  // namespace spargo
