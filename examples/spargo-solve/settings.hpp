#pragma once

#include <optional>
#include <spargo/core/communicator.hpp>
#include <spargo/io/options.hpp>
#include <spargo/runtime/option_list.hpp>
#include <string>
#include <vector>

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

  spargo::OptionList solver;  ///< all options that are not the program's own
  bool repartition = false;
  int repeat = 1;
  bool compare = false;
  double compare_seconds = 60;

  bool info = false;
  bool json = false;
  bool view = false;
  bool monitor = false;
  bool profile = false;
  std::string stacks;
  std::string page;

  std::string help;                      ///< if not empty, all there is to do is to print the help
  std::vector<std::string> own_options;  ///< the names of the program's options

  [[nodiscard]] bool needs_profile() const { return profile || !stacks.empty() || !page.empty(); }
};

/// Throws a `spargo::Error` for a wrong command line. Collective.
Settings parse_command_line(int argc, char** argv, const spargo::Communicator& ranks);

/// The rest of the help. Needs Kokkos.
std::string solver_help();

/// Throws for what can be known to be wrong before any matrix is read. Needs Kokkos.
void check(const Settings& settings);

}  // namespace program
