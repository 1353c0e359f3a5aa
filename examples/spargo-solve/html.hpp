#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace program {

/// Markup. Only `markup` makes it, and that escapes every string, so no text from the input can become a tag.
class Html {
 public:
  Html() = default;
  [[nodiscard]] const std::string& source() const { return source_; }
  Html& operator+=(const Html& more) {
    source_ += more.source_;
    return *this;
  }

  /// `pattern`, which is the program's own, with numbers, markup and escaped text in its fields.
  template <class... Arguments>
  static Html markup(const char* pattern, const Arguments&... arguments) {
    return Html(fmt::format(fmt::runtime(pattern), safe(arguments)...));
  }

 private:
  explicit Html(std::string source) : source_(std::move(source)) {}

  static const std::string& safe(const Html& html) { return html.source_; }

  template <class Number>
  requires std::is_arithmetic_v<Number>
  static Number safe(Number number) { return number; }

  static std::string safe(std::string_view text) {
    std::string escaped;
    for (const char letter : text) {
      const auto code = static_cast<unsigned char>(letter);
      if (code < ' ' && letter != '\n' && letter != '\t') {
        escaped += "&#xfffd;";
      } else if (std::string_view("&<>\"'").find(letter) != std::string_view::npos) {
        escaped += fmt::format("&#{};", code);
      } else {
        escaped += letter;
      }
    }
    return escaped;
  }

  std::string source_;
};

/// Three digits, in the unit that suits them.
inline std::string duration(double seconds) {
  if (seconds >= 100) return fmt::format("{:.0f} s", seconds);
  if (seconds >= 0.9995) return fmt::format("{:.3g} s", seconds);
  return seconds >= 0.9995e-3 ? fmt::format("{:.3g} ms", 1e3 * seconds) : fmt::format("{:.0f} µs", 1e6 * seconds);
}

/// With commas between the thousands.
inline std::string grouped(long long number) { return fmt::to_string(fmt::group_digits(number)); }

}  // namespace program
