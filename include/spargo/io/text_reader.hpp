#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <spargo/core/error.hpp>
#include <spargo/io/input_file.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace spargo::detail {

/// Lines of numbers between blanks, where % begins a comment. Errors name the file and the line.
class TextReader {
 public:
  explicit TextReader(InputFile& file) : file_(file) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    if (file_.peek(byte_order_mark.size()).starts_with(byte_order_mark)) file_.skip(byte_order_mark.size());
  }

  template <class... Arguments>
  [[noreturn]] void reject(fmt::format_string<Arguments...> cause, Arguments&&... arguments) const {
    fail("{}:{}: {}", file_.name(), std::max<std::int64_t>(line_, 1),
         fmt::format(cause, std::forward<Arguments>(arguments)...));
  }

  /// Moves to the next line, if there is one.
  bool next_line() {
    rest_ = {};
    std::string_view text = file_.peek(1);
    if (text.empty()) return false;
    ++line_;
    std::size_t length = text.find('\n');
    while (length == std::string_view::npos) {
      const std::size_t searched = text.size();
      if (searched > longest_line) reject("the line is longer than {} bytes", longest_line);
      text = file_.peek(searched + 1);
      length = text.size() == searched ? searched : text.find('\n', searched);
    }
    rest_ = text.substr(0, length);
    if (line_ == 1 && rest_.find('\r') < rest_.find_last_not_of(" \t\r") + 1) {
      reject("the lines end in carriage returns alone. Save the file with Unix or Windows line ends");
    }
    file_.skip(std::min(length + 1, text.size()));
    advance(0);
    return true;
  }

  /// Moves to the next line that is neither blank nor a comment, if there is one.
  bool next_data_line() {
    while (next_line()) {
      if (!at_end()) return true;
    }
    return false;
  }

  /// Whether only a comment, or nothing, is left of the line.
  [[nodiscard]] bool at_end() const { return rest_.empty() || rest_.front() == '%'; }

  /// The next word in lower case; empty at the end of the line.
  std::string keyword() {
    std::string text(word());
    advance(text.size());
    for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    return text;
  }

  double real(std::string_view what) {
    double value = 0;
    return take(value) ? value : unusual_real(what);
  }

  /// Also takes 3.0e+00, which programs write that keep indices among their values.
  std::int64_t integer(std::string_view what) {
    std::int64_t value = 0;
    if (take(value)) return value;
    const std::string_view text = word();
    const double number = real(what);
    if (number != std::trunc(number)) reject("the {} {} is not a whole number", what, quoted(text));
    if (std::abs(number) > 0x1p53) reject("the {} {} is too large", what, quoted(text));
    return static_cast<std::int64_t>(number);
  }

  /// Throws if the line holds more than the `expected`, which has been read.
  void finish_line(std::string_view expected) const {
    if (!at_end()) reject("the line should hold {}, but goes on with {}", expected, quoted(word()));
  }

  /// Shortened, and safe to print.
  static std::string quoted(std::string_view text) { return fmt::format("{:?}", text.substr(0, 40)); }

 private:
  static constexpr std::size_t longest_line = 1 << 24;

  static bool is_blank(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

  [[nodiscard]] std::string_view word() const {
    return rest_.substr(0, std::find_if(rest_.begin(), rest_.end(), is_blank) - rest_.begin());
  }

  void advance(std::size_t letters) {
    while (letters < rest_.size() && is_blank(rest_[letters])) ++letters;
    rest_.remove_prefix(letters);
  }

  template <class Number>
  bool take(Number& value) {
    const auto [stop, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    const std::size_t length = stop - rest_.data();
    if (error != std::errc() || (length < rest_.size() && !is_blank(*stop))) return false;
    advance(length);
    return true;
  }

  /// What `from_chars` leaves: a plus sign, underflow, and Fortran's exponents, as in 1.5D+03 and 1.5-103.
  double unusual_real(std::string_view what) {
    if (at_end()) reject("the {} is missing", what);
    const std::string_view original = word();
    std::string text(original.substr(original.starts_with('+') && !original.starts_with("+-") ? 1 : 0));
    const std::size_t mark = text.find_first_not_of("0123456789.", 1);
    if (mark != std::string::npos) {
      const bool has_bare_exponent = text.find('.') < mark && text.size() == mark + 4;
      if (text[mark] == 'D' || text[mark] == 'd') text[mark] = 'e';
      if (has_bare_exponent && (text[mark] == '+' || text[mark] == '-')) text.insert(mark, "e");
    }

    double value = 0;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc::invalid_argument || stop != text.data() + text.size()) {
      const bool has_comma = text.find(',') != std::string::npos;
      reject("the {} {} is not a number{}", what, quoted(original),
             has_comma ? ". Write a decimal point, and separate numbers by blanks" : "");
    }
    const bool underflows = mark != std::string::npos && text[mark + 1] == '-';
    if (error != std::errc() && !underflows) reject("the {} {} is beyond double precision", what, quoted(original));
    advance(original.size());
    return value;
  }

  InputFile& file_;
  std::string_view rest_;
  std::int64_t line_ = 0;
};

}  // namespace spargo::detail
