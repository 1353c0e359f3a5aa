#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace spargo::detail {

/// Levenshtein's: the letters to insert, delete or replace.
inline std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

/// What follows the last dot.
inline std::string_view leaf_of(std::string_view name) { return name.substr(name.rfind('.') + 1); }

/// The one of `names`, which has some, that was most likely meant. The right leaf under a wrong path is near.
inline std::string nearest_name(std::string_view wrong, const std::vector<std::string>& names) {
  return *std::ranges::min_element(names, {}, [&](std::string_view name) {
    return std::pair(edit_distance(leaf_of(wrong), leaf_of(name)), edit_distance(wrong, name));
  });
}

}  // namespace spargo::detail
