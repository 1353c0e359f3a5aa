#pragma once

#include <spargo/runtime/profile_report.hpp>
#include <string_view>
#include <vector>

#include "findings.hpp"
#include "html.hpp"

// The size of each picture is bounded, whatever the matrix and however long the solve.

namespace program {

Html sparsity_picture(const Sparsity& sparsity);

/// From the residual of the zero guess.
Html convergence_picture(const std::vector<Iterate>& history);

/// Each region above what ran in it, as wide as its time.
Html flame_graph(const std::vector<spargo::ProfileEvent>& tree);

/// Without the prefix that all of the library's labels have.
std::string_view short_name(const spargo::ProfileEvent& event);

}  // namespace program
