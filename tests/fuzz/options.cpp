// Any option file is either refused, or sets up a solver, and is understood alike when it is printed and read again.

#include <algorithm>
#include <spargo/gallery/gallery.hpp>
#include <spargo/runtime/methods.hpp>

#include "harness.hpp"

namespace {

void require_printable(const spargo::OptionList& options) {
  const auto same = [](const spargo::Option& a, const spargo::Option& b) {
    return a.name == b.name && a.value == b.value;
  };
  try {
    fuzz::require(std::ranges::equal(options, spargo::OptionList(to_string(options)), same), "the options changed");
  } catch (const spargo::Error& error) {
    fuzz::require(false, error.what());
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  return fuzz::with_file({bytes, size}, [](const std::filesystem::path& path) {
    static const auto registry = spargo::standard_methods<spargo::CrsMatrix<double>>();
    static const auto problem = spargo::gallery::make("poisson", 2);
    const auto options = spargo::OptionList::from_file(path);
    registry.check(options);
    require_printable(options);
    static_cast<void>(registry.compose(problem.A, options));
  });
}
