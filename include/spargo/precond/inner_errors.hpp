#pragma once

#include <fmt/format.h>

#include <charconv>
#include <spargo/parallel/layout.hpp>
#include <string>
#include <string_view>

namespace spargo::detail {

/// Throws the error of an inner solver as that of `who`, with the "global row" that it names renumbered for the outer
/// matrix. `outer_row(i)` is the global row there of this rank's row i of `inner`. Collective among its ranks.
template <class OuterRow>
[[noreturn]] void fail_from_inner(const Error& error, std::string_view who, const Layout& inner,
                                  const OuterRow& outer_row) {
  constexpr std::string_view marker = "global row ";
  std::string message = error.what();
  const std::size_t found = message.find(marker);
  const std::size_t first = found == std::string::npos ? message.size() : found + marker.size();
  GlobalIndex row = -1;
  const char* end = std::from_chars(message.data() + first, message.data() + message.size(), row).ptr;
  const GlobalIndex own = inner.owns(row) ? outer_row(static_cast<int>(row - inner.first())) : -1;
  if (const double outer = inner.communicator().max(static_cast<double>(own)); outer >= 0)
    message.replace(first, end - (message.data() + first), fmt::format("{:.0f}", outer));
  fail("{}: {}", who, message);
}

}  // namespace spargo::detail
