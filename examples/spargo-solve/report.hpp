#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace program {

/// Named facts, printed as one JSON object or as a table.
class Report {
 public:
  struct Fact {
    std::string name;
    std::string json;
    std::string words;

    /// The name, with blanks between its words.
    [[nodiscard]] std::string label() const;
    [[nodiscard]] bool is_paragraph() const { return words.find('\n') != std::string::npos; }
  };

  void add_count(std::string_view name, std::int64_t value);
  /// The table shows `digits` digits, JSON all of them.
  void add_number(std::string_view name, double value, int digits = 3);
  void add_flag(std::string_view name, bool value);
  void add_text(std::string_view name, std::string_view value);
  /// JSON gets an array of the `rows`, and the table gets `words`.
  void add_list(std::string_view name, const std::vector<Report>& rows, std::string_view words);

  [[nodiscard]] std::string json() const;
  [[nodiscard]] std::string table() const;
  [[nodiscard]] const std::vector<Fact>& facts() const { return facts_; }

 private:
  std::vector<Fact> facts_;
};

/// One line on standard error that says what is going on, if that is a terminal. It is gone at the end.
class Progress {
 public:
  /// `speaks` is true on one rank. With `logs_iterations`, each iteration gets a line that stays, terminal or not.
  Progress(bool speaks, bool logs_iterations);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { stage(""); }

  [[nodiscard]] bool shows_iterations() const { return logs_iterations_ || shows_line_; }
  void stage(std::string_view text) const;
  void iteration(int number, double relative_residual);

 private:
  bool logs_iterations_;
  bool shows_line_;
  std::chrono::steady_clock::time_point last_shown_;
};

}  // namespace program
