// Any options are either refused, or set up a solver and are understood alike when they are printed and read again.

#include <algorithm>
#include <cstdint>
#include <spargo/gallery/finite_volumes.hpp>
#include <spargo/runtime/methods.hpp>
#include <string_view>

#include "harness.hpp"

namespace {

bool is_same(const spargo::Option& a, const spargo::Option& b) { return a.name == b.name && a.value == b.value; }

void compose(std::string_view text) {
  static const auto registry = spargo::standard_methods<spargo::CrsMatrix<double>>();
  static const auto problem = spargo::gallery::poisson(2);
  const spargo::OptionList options(text);
  registry.check(options);
  fuzz::must_accept([&] {
    fuzz::require(std::ranges::equal(options, spargo::OptionList(to_string(options)), is_same), "the options changed");
  });
  static_cast<void>(registry.compose(problem.A, options));
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  fuzz::may_refuse([&] { compose({reinterpret_cast<const char*>(bytes), size}); });
  return 0;
}
