#pragma once

#include <optional>
#include <spargo/gallery/problem.hpp>
#include <spargo/io/read.hpp>
#include <string>
#include <vector>

#include "settings.hpp"

namespace program {

/// What the settings name, before a scalar type is chosen.
struct Input {
  std::optional<spargo::MatrixFile> file;
  std::optional<spargo::gallery::Problem<>> problem;  ///< if there is no file
  std::optional<spargo::MatrixFile> rhs;
  std::string comments;  ///< at the head of the matrix file, if a page will show them; on rank 0

  [[nodiscard]] bool is_complex() const { return (file && file->is_complex()) || (rhs && rhs->is_complex()); }
};

/// Collective.
Input load_input(const Settings& settings, const spargo::Communicator& communicator);

std::vector<std::string> problem_names();

}  // namespace program
