#include "input.hpp"

#include <cstddef>
#include <filesystem>
#include <spargo/gallery/gallery.hpp>
#include <spargo/io/input_file.hpp>
#include <sstream>
#include <system_error>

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

/// `--report a.mtx` is an easy slip, and must not cost the matrix.
void require_no_input(const std::string& output, const Settings& settings) {
  for (const std::string& input : {settings.matrix, settings.rhs}) {
    std::error_code is_missing;
    if (std::filesystem::equivalent(output, input, is_missing))
      spargo::fail("{}: cannot write it: it is the input", output);
  }
}

/// Those in the first few kilobytes. A pipe cannot be read twice, so it has none.
std::string leading_comments(const std::string& name) {
  constexpr std::size_t most_bytes = 1 << 13;
  if (!std::filesystem::is_regular_file(name)) return {};
  spargo::detail::InputFile file(name);
  std::istringstream head(std::string(file.peek(most_bytes).substr(0, most_bytes)));
  std::string comments;
  std::string line;
  std::getline(head, line);  // the banner
  while (std::getline(head >> std::ws, line) && line.starts_with('%'))
    comments += line.substr(1, line.find('\r') - 1) + '\n';
  return comments;
}

}  // namespace

Input load_input(const Settings& settings, const spargo::Communicator& communicator) {
  communicator.collectively([&] {
    for (const std::string& output : {settings.output, settings.stacks, settings.page}) {
      if (communicator.rank() == 0 && !output.empty()) require_place_for(output);
    }
    for (const std::string& output : {settings.stacks, settings.page}) {
      if (communicator.rank() == 0) require_no_input(output, settings);
    }
  });
  Input input;
  if (!settings.rhs.empty()) input.rhs.emplace(settings.rhs, communicator, settings.reading);
  if (settings.problem.empty()) {
    input.file.emplace(settings.matrix, communicator, settings.reading);
    communicator.collectively([&] {
      if (communicator.rank() == 0 && !settings.page.empty()) input.comments = leading_comments(settings.matrix);
    });
  } else {
    input.problem = spargo::gallery::make(settings.problem, settings.size, communicator);
  }
  return input;
}

std::vector<std::string> problem_names() { return {spargo::gallery::names.begin(), spargo::gallery::names.end()}; }

}  // namespace program
