#pragma once

#include <spargo/core/scalar.hpp>

#include "findings.hpp"
#include "input.hpp"
#include "report.hpp"
#include "settings.hpp"

namespace program {

enum class ExitStatus { success = 0, not_converged = 1, bad_input = 2 };

/// Describes or solves the input, which it uses up, and adds to the findings. Collective.
/// real.cpp and complex.cpp compile it, side by side.
template <spargo::ScalarType Scalar>
ExitStatus run(Input& input, const Settings& settings, Progress& progress, Findings& findings);

}  // namespace program
