#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstddef>
#include <functional>
#include <limits>
#include <optional>
#include <spargo/runtime/option_text.hpp>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

// Reads and shows the fields that an options aggregate lists in its member `fields`.

namespace spargo::detail {

/// The value that leaves a choice to the method.
inline constexpr std::string_view automatic_word = "auto";

/// How a type is written: `form()` in words, `parse(text)`, which gives nothing for a wrong text, and `show(value)`.
template <class T>
struct Spelling;

template <>
struct Spelling<double> {
  static std::string form() { return "a number"; }
  static std::optional<double> parse(std::string_view text) {
    if (text.starts_with('+')) text.remove_prefix(1);
    double value = 0;
    const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || stop != text.data() + text.size() || std::isnan(value)) return std::nullopt;
    return value;
  }
  static std::string show(double value) { return fmt::format("{:g}", value); }
};

/// Also as 1e4.
template <std::integral Integer>
struct Spelling<Integer> {
  static std::string form() { return "a whole number"; }
  static std::optional<Integer> parse(std::string_view text) {
    using Limits = std::numeric_limits<Integer>;
    const std::optional<double> value = Spelling<double>::parse(text);
    if (!value || *value != std::trunc(*value) || std::abs(*value) >= 0x1p53) return std::nullopt;
    if (*value < static_cast<double>(Limits::min()) || *value > static_cast<double>(Limits::max())) return std::nullopt;
    return static_cast<Integer>(*value);
  }
  static std::string show(Integer value) { return fmt::to_string(value); }
};

/// A name that stands alone is true.
template <>
struct Spelling<bool> {
  static std::string form() { return "true or false"; }
  static std::optional<bool> parse(std::string_view text) {
    const std::string word = lower_case(std::string(text));
    if (word.empty() || word == "true" || word == "yes" || word == "on" || word == "1") return true;
    if (word == "false" || word == "no" || word == "off" || word == "0") return false;
    return std::nullopt;
  }
  static std::string show(bool value) { return fmt::to_string(value); }
};

template <>
struct Spelling<std::string> {
  static std::string form() { return "a text"; }
  static std::optional<std::string> parse(std::string_view text) { return std::string(text); }
  static std::string show(const std::string& value) { return value; }
};

template <class Enum>
requires std::is_enum_v<Enum>
struct Spelling<Enum> {
  static std::string form() { return fmt::format("one of {}", fmt::join(words(Enum()), ", ")); }
  static std::optional<Enum> parse(std::string_view text) {
    const auto all = words(Enum());
    const auto found = std::find(all.begin(), all.end(), lower_case(std::string(text)));
    return found != all.end() ? std::optional(static_cast<Enum>(found - all.begin())) : std::nullopt;
  }
  static std::string show(Enum value) { return std::string(words(value).at(static_cast<std::size_t>(value))); }
};

template <class T>
struct Spelling<std::optional<T>> {
  static std::string form() { return Spelling<T>::form(); }
  static std::optional<std::optional<T>> parse(std::string_view text) {
    if (lower_case(std::string(text)) == automatic_word) return std::make_optional(std::optional<T>());
    const std::optional<T> value = Spelling<T>::parse(text);
    return value ? std::make_optional(value) : std::nullopt;
  }
  static std::string show(const std::optional<T>& value) {
    return value ? Spelling<T>::show(*value) : std::string(automatic_word);
  }
};

template <>
struct Spelling<std::vector<int>> {
  static std::string form() { return "whole numbers between commas"; }
  static std::optional<std::vector<int>> parse(std::string_view text) {
    std::vector<int> values;
    for (std::size_t begin = 0, end = 0; begin <= text.size(); begin = end + 1) {
      end = std::min(text.find(',', begin), text.size());
      const std::optional<int> value = Spelling<int>::parse(text.substr(begin, end - begin));
      if (!value) return std::nullopt;
      values.push_back(*value);
    }
    return values;
  }
  static std::string show(const std::vector<int>& values) { return fmt::format("{}", fmt::join(values, ",")); }
};

/// A field that holds a value.
struct OptionField {
  std::string name;
  std::string help;
  std::string form;
  std::string initial;
  std::function<bool(std::string_view)> set;  ///< false for a wrong text
};

/// What `fields` is called with. It refers to the aggregate. A field of the type `Factory` is a part: another method.
template <class Factory>
class FieldList {
 public:
  struct Part {
    std::string name;
    std::string help;
    bool is_numbered;  ///< for a list, whose members are name0, name1 and so on
    std::function<Factory&(int number)> factory;
  };

  std::vector<OptionField> fields;
  std::vector<Part> parts;

  void operator()(std::string_view name, Factory& factory, std::string_view help) {
    parts.push_back({prefix_ + std::string(name), std::string(help), false,
                     [&factory](int /*number*/) -> Factory& { return factory; }});
  }

  void operator()(std::string_view name, std::vector<Factory>& factories, std::string_view help) {
    const auto member = [&factories](int number) -> Factory& {
      if (std::ssize(factories) <= number) factories.resize(number + 1);
      return factories[number];
    };
    parts.push_back({prefix_ + std::string(name), std::string(help), true, member});
  }

  template <class T>
  void operator()(std::string_view name, T& value, [[maybe_unused]] std::string_view help) {
    if constexpr (requires { value.fields(*this); }) {
      const std::string outer = std::exchange(prefix_, prefix_ + std::string(name) + '.');
      value.fields(*this);
      prefix_ = outer;
    } else {
      const auto set = [&value](std::string_view text) {
        const std::optional<T> parsed = Spelling<T>::parse(text);
        if (parsed) value = *parsed;
        return parsed.has_value();
      };
      fields.push_back(
          {prefix_ + std::string(name), std::string(help), Spelling<T>::form(), Spelling<T>::show(value), set});
    }
  }

  [[nodiscard]] bool has(std::string_view name) const {
    return std::ranges::count(fields, name, &OptionField::name) + std::ranges::count(parts, name, &Part::name) > 0;
  }

 private:
  std::string prefix_;
};

/// A few lines of help for one option.
inline std::string help_entry(std::string_view name, std::string_view form, std::string_view initial,
                              std::string_view help) {
  return fmt::format("      --{}: {} [{}]\n            {}\n", name, form, initial, help);
}

template <class Factory>
std::string to_help(const FieldList<Factory>& list) {
  std::string text;
  for (const OptionField& field : list.fields) text += help_entry(field.name, field.form, field.initial, field.help);
  for (const auto& part : list.parts)
    text += help_entry(part.name + (part.is_numbered ? "N" : ""), "a method", automatic_word, part.help);
  return text;
}

}  // namespace spargo::detail
