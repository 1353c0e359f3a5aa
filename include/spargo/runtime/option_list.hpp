#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <spargo/core/communicator.hpp>
#include <spargo/io/distribute.hpp>
#include <spargo/runtime/option_text.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace spargo {

/// Options as text, such as `--solver cg --pc amg --pc.cycle w`. Of two with one name, the later counts.
///
/// Files and the environment are read on rank 0 of `ranks`, so that all ranks get the same list. That is collective.
class OptionList {
 public:
  OptionList() = default;

  /// From a text in the form of an option file.
  explicit OptionList(std::string_view text)
      : OptionList(detail::parse_options(text, [](int /*line*/) { return std::string(); })) {}

  static OptionList from_file(const std::filesystem::path& path, const Communicator& ranks = {}) {
    const std::string text =
        ranks.collectively([&] { return ranks.rank() == 0 ? detail::read_option_text(path) : std::string(); });
    OptionList list(detail::parse_options(detail::broadcast(ranks, text),
                                          [&](int line) { return fmt::format("{}:{}: ", path.string(), line); }));
    if (const Option* nested = list.find(file_option))
      fail("{}an option file cannot name another. Give --options once for each", nested->origin);
    return list;
  }

  /// From an environment variable, which may name files with `--options FILE`. Empty if it is not set.
  static OptionList from_environment(const Communicator& ranks = {}, const char* variable = "SPARGO_OPTIONS") {
    const char* text = std::getenv(variable);
    return with_files(detail::parse_options(detail::broadcast(ranks, std::string(text != nullptr ? text : "")),
                                            [&](int /*line*/) { return fmt::format("{}: ", variable); }),
                      ranks);
  }

  /// `from_environment`, overridden by the files of `--options FILE`, overridden by the other arguments.
  static OptionList from_arguments(const std::vector<std::string>& arguments, const Communicator& ranks = {}) {
    std::vector<Option> given;
    detail::pair_words(arguments, false, "", given);
    OptionList list = from_environment(ranks);
    list.override_with(with_files(given, ranks));
    return list;
  }

  /// The same from the arguments of `main`, after the program and Kokkos have taken theirs out.
  static OptionList from_arguments(int argc, const char* const* argv, const Communicator& ranks = {}) {
    return from_arguments({argv + std::min(argc, 1), argv + argc}, ranks);
  }

  /// Adds options that count more. One that chooses another method for a part drops the options of the former.
  void override_with(const OptionList& later) {
    for (const Option& option : later) {
      const Option* former = find(option.name);
      if (former == nullptr || detail::lower_case(former->value) == detail::lower_case(option.value)) continue;
      std::erase_if(options_, [&](const Option& inner) { return inner.name.starts_with(option.name + '.'); });
    }
    for (const Option& option : later) set(option);
  }

  /// Null if there is none.
  [[nodiscard]] const Option* find(std::string_view name) const {
    const auto found = std::ranges::find(options_, name, &Option::name);
    return found != options_.end() ? &*found : nullptr;
  }

  [[nodiscard]] bool empty() const { return options_.empty(); }
  [[nodiscard]] std::vector<Option>::const_iterator begin() const { return options_.begin(); }
  [[nodiscard]] std::vector<Option>::const_iterator end() const { return options_.end(); }

 private:
  static constexpr std::string_view file_option = "options";

  explicit OptionList(const std::vector<Option>& options) {
    for (const Option& option : options) set(option);
  }

  void set(const Option& option) {
    std::erase_if(options_, [&](const Option& former) { return former.name == option.name; });
    options_.push_back(option);
  }

  static OptionList with_files(const std::vector<Option>& given, const Communicator& ranks) {
    OptionList files;
    OptionList others;
    for (const Option& option : given) {
      if (option.name != file_option) {
        others.set(option);
        continue;
      }
      if (option.value.empty()) fail("{}--options needs the name of a file", option.origin);
      files.override_with(from_file(option.value, ranks));
    }
    files.override_with(others);
    return files;
  }

  std::vector<Option> options_;
};

/// As on a command line.
inline std::string to_string(const OptionList& options) {
  std::string text;
  for (const Option& option : options) {
    const bool needs_quotes = option.value.find_first_of(" \t#;") != std::string::npos;
    text += fmt::format("{}--{}", text.empty() ? "" : " ", option.name);
    if (!option.value.empty()) text += needs_quotes ? " \"" + option.value + '"' : ' ' + option.value;
  }
  return text;
}

}  // namespace spargo
