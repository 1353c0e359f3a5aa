#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <spargo/core/error.hpp>
#include <spargo/io/input_file.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace spargo {

/// One option as it was written.
struct Option {
  std::string name;      ///< in lower case, without its dashes
  std::string value{};   ///< empty if the name stood alone
  std::string origin{};  ///< begins each message about it, as "run.options:3: " does
};

namespace detail {

inline std::string lower_case(std::string text) {
  for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return text;
}

/// Shortened, and safe to print.
inline std::string shown(std::string_view text) { return fmt::format("{:?}", text.substr(0, 60)); }

/// Pairs names with values: `--name value`, `--name=value` or `--name = value`. In the line of a file, the first name
/// needs no dashes, and may end in a colon.
inline void pair_words(const std::vector<std::string>& words, bool is_line, const std::string& origin,
                       std::vector<Option>& options) {
  const auto is_value = [&](std::size_t k) { return k < words.size() && !words[k].starts_with("--"); };
  for (std::size_t k = 0; k < words.size();) {
    std::string_view word = words[k];
    if (word.starts_with("--")) {
      word.remove_prefix(2);
    } else if (!is_line || k > 0) {
      fail("{}{} stands where an option should. Write --name value", origin, shown(word));
    }
    const std::size_t mark = std::min(word.find_first_of(is_line ? "=:" : "="), word.size());
    Option option{lower_case(std::string(word.substr(0, mark))),
                  std::string(word.substr(std::min(mark + 1, word.size()))), origin};
    const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~'; };
    if (option.name.empty() || option.name.front() == '-' || !std::ranges::all_of(option.name, is_plain))
      fail("{}{} is not the name of an option. Write --name, with two plain hyphens", origin, shown(words[k]));

    ++k;
    if (mark == word.size() && is_value(k) && words[k].starts_with('=')) option.value = words[k++].substr(1);
    if (option.value.empty() && is_value(k)) option.value = words[k++];
    while (option.value.ends_with(',') && is_value(k)) option.value += words[k++];  // a list with blanks
    options.push_back(std::move(option));
  }
}

/// The words of a line up to a comment, without their quotes and without a backslash that continues the line.
inline std::vector<std::string> split_words(std::string_view line, const std::string& origin) {
  constexpr std::string_view no_break_space = "\xc2\xa0";
  std::vector<std::string> words(1);
  while (!line.empty()) {
    std::size_t length = line.starts_with(no_break_space) ? no_break_space.size() : 1;
    const char letter = line.front();
    if (length > 1 || letter == ' ' || letter == '\t' || letter == '\f') {
      words.emplace_back();
    } else if (letter == '"' || letter == '\'') {
      const std::size_t closing = line.find(letter, 1);
      if (closing == std::string_view::npos) fail("{}a quote is not closed", origin);
      words.back() += line.substr(1, closing - 1);
      length = closing + 1;
    } else if (letter == '#' || (words.back().empty() && (letter == '%' || letter == ';'))) {
      break;
    } else {
      words.back() += letter;
    }
    line.remove_prefix(length);
  }
  std::erase(words, "");
  if (!words.empty() && words.back() == "\\") words.pop_back();
  return words;
}

/// The options of a text, in their order. `origin(line)` begins the messages about a line.
template <class Origin>
std::vector<Option> parse_options(std::string_view text, const Origin& origin) {
  std::vector<Option> options;
  for (int line = 1; !text.empty(); ++line) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    pair_words(split_words(text.substr(0, end), origin(line)), true, origin(line), options);
    text.remove_prefix(end);
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  }
  return options;
}

/// UTF-8 from UTF-16 that begins with its byte order mark, as Windows PowerShell and Notepad write it.
inline std::string from_utf16(std::string_view bytes, const std::string& file) {
  const std::size_t low = bytes.front() == '\xff' ? 0 : 1;
  const auto byte = [&](std::size_t k) { return static_cast<unsigned char>(bytes[k]); };
  if (bytes.size() % 2 != 0) fail("{}: the UTF-16 text is cut short", file);
  std::u16string units;
  for (std::size_t k = 2; k < bytes.size(); k += 2)
    units += static_cast<char16_t>(byte(k + low) + 256 * byte(k + 1 - low));
  try {
    return std::filesystem::path(units).string();
  } catch (const std::filesystem::filesystem_error&) {
    fail("{}: the UTF-16 text is damaged. Save it as UTF-8", file);
  }
}

/// The text of an option file, as UTF-8.
inline std::string read_option_text(const std::filesystem::path& path) {
  constexpr std::size_t most_bytes = 1 << 20;
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  InputFile file(path);
  const std::string_view bytes = file.peek(most_bytes + 1);
  if (bytes.size() > most_bytes) fail("{}: it has over {} bytes, so it is no option file", file.name(), most_bytes);
  const bool is_utf16 = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  std::string text = is_utf16 ? from_utf16(bytes, file.name()) : std::string(bytes);
  if (text.find('\0') != std::string::npos) fail("{}: it is not plain text. Save it as UTF-8", file.name());
  // Files that were joined keep the mark of each.
  for (std::size_t at = 0; (at = text.find(byte_order_mark, at)) != std::string::npos;)
    text.erase(at, byte_order_mark.size());
  return text;
}

}  // namespace detail
}  // namespace spargo
