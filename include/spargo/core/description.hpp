#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace spargo {

/// What a solver or a preconditioner is, and what it is made of.
struct Description {
  std::string text;                  ///< one line
  std::vector<Description> parts{};  ///< inner solvers, or levels
};

/// One line for each node, indented by its depth.
inline std::string to_string(const Description& tree, std::size_t depth = 0) {  // NOLINT(misc-no-recursion)
  std::string lines = std::string(2 * depth, ' ') + tree.text + '\n';
  for (const Description& part : tree.parts) lines += to_string(part, depth + 1);
  return lines;
}

/// What its `name()` says, if it has one.
template <class M>
std::string name_of(const M& preconditioner) {
  if constexpr (requires { preconditioner.name(); }) {
    return preconditioner.name();
  } else {
    return "the user's preconditioner";
  }
}

/// The tree of anything with `describe()`; otherwise its name.
template <class M>
Description describe(const M& solver) {
  if constexpr (requires { solver.describe(); }) {
    return solver.describe();
  } else {
    return {name_of(solver)};
  }
}

}  // namespace spargo
