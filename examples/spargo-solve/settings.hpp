#pragma once

#include <optional>
#include <spargo/io/options.hpp>
#include <spargo/runtime/plan.hpp>
#include <string>

namespace program {

/// What the command line asks for.
struct Settings {
  std::string matrix;
  std::string problem;
  int size = 0;
  std::string rhs;
  std::string output;
  spargo::ReadOptions reading;
  std::optional<int> block_size;

  std::optional<double> rtol;
  std::optional<int> max_iterations;
  spargo::Method method = spargo::Method::automatic;
  spargo::Preconditioning preconditioner = spargo::Preconditioning::automatic;
  bool repartition = false;
  int repeat = 1;

  bool info = false;
  bool json = false;
  bool view = false;
  bool monitor = false;
  std::string help;  ///< if not empty, all there is to do is to print it
};

/// Throws a `spargo::Error` for a wrong command line.
Settings parse_command_line(int argc, char** argv);

}  // namespace program
