#include "input.hpp"

#include <filesystem>
#include <spargo/gallery/gallery.hpp>

namespace program {
namespace {

/// A mistyped name should not come to light only after a long solve.
void require_place_for(const std::string& output) {
  namespace fs = std::filesystem;
  if (fs::is_directory(output)) spargo::fail("{}: cannot write it: it is a folder", output);
  if (!fs::is_directory(fs::absolute(output).parent_path())) {
    spargo::fail("{}: cannot write it: there is no such folder", output);
  }
}

}  // namespace

Input load_input(const Settings& settings, const spargo::Communicator& communicator) {
  communicator.collectively([&] {
    if (communicator.rank() == 0 && !settings.output.empty()) require_place_for(settings.output);
  });
  Input input;
  if (!settings.rhs.empty()) input.rhs.emplace(settings.rhs, communicator, settings.reading);
  if (settings.problem.empty()) {
    input.file.emplace(settings.matrix, communicator, settings.reading);
  } else {
    input.problem = spargo::gallery::make(settings.problem, settings.size, communicator);
  }
  return input;
}

std::vector<std::string> problem_names() { return {spargo::gallery::names.begin(), spargo::gallery::names.end()}; }

}  // namespace program
