#include "report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

namespace program {
namespace {

std::string json_string(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    const auto code = static_cast<unsigned char>(letter);
    result += letter == '\n' ? "\\n" : code < ' ' ? fmt::format("\\u{:04x}", code) : std::string(1, letter);
  }
  return result + '"';
}

}  // namespace

void Report::add_count(std::string_view name, std::int64_t value) {
  facts_.push_back({std::string(name), fmt::to_string(value), fmt::to_string(fmt::group_digits(value))});
}

void Report::add_number(std::string_view name, double value, int digits) {
  facts_.push_back({std::string(name), std::isfinite(value) ? fmt::to_string(value) : "null",
                    fmt::format("{:.{}g}", value, digits)});
}

void Report::add_flag(std::string_view name, bool value) {
  facts_.push_back({std::string(name), fmt::to_string(value), value ? "yes" : "no"});
}

void Report::add_text(std::string_view name, std::string_view value) {
  facts_.push_back({std::string(name), json_string(value), std::string(value)});
}

void Report::add_list(std::string_view name, const std::vector<Report>& rows, std::string_view words) {
  std::vector<std::string> objects(rows.size());
  std::ranges::transform(rows, objects.begin(), &Report::json);
  facts_.push_back({std::string(name), fmt::format("[{}]", fmt::join(objects, ", ")), std::string(words)});
}

std::string Report::Fact::label() const {
  std::string text = name;
  std::ranges::replace(text, '_', ' ');
  return text;
}

std::string Report::json() const {
  std::vector<std::string> members;
  members.reserve(facts_.size());
  for (const Fact& fact : facts_) members.push_back(json_string(fact.name) + ": " + fact.json);
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

std::string Report::table() const {
  std::string text;
  for (const Fact& fact : facts_) {
    text += fact.is_paragraph() ? '\n' + fact.words : fmt::format("{:<24}{}", fact.label(), fact.words);
    if (!text.ends_with('\n')) text += '\n';
  }
  return text;
}

Progress::Progress(bool speaks, bool logs_iterations)
    : logs_iterations_(speaks && logs_iterations),
      shows_line_(speaks && !logs_iterations && isatty(STDERR_FILENO) != 0) {}

void Progress::stage(std::string_view text) const {
  if (shows_line_) std::fputs(fmt::format("\r\x1b[K{:.79}", text).c_str(), stderr);  // a wrapped line would stay
}

void Progress::iteration(int number, double relative_residual) {
  const auto now = std::chrono::steady_clock::now();
  const bool is_due = shows_line_ && now - last_shown_ > std::chrono::milliseconds(100);
  if (!is_due && !logs_iterations_) return;
  last_shown_ = now;
  const std::string line = fmt::format("iteration {}: relative residual {:.2e}", number, relative_residual);
  is_due ? stage(line) : fmt::print(stderr, "{}\n", line);
}

}  // namespace program
