#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace spargo {

/// Misuse, bad input or a lack of memory. A solve that does not converge is a result, not an error.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws an `Error` with a formatted message.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  throw Error(fmt::format(message, std::forward<Arguments>(arguments)...));
}

}  // namespace spargo
