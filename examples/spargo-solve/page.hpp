#pragma once

#include <string>

#include "findings.hpp"

namespace program {

/// One HTML page without scripts, which needs no other file.
std::string html_page(const Findings& findings);

}  // namespace program
