#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>
#include <spargo/core/error.hpp>
#include <stdexcept>

namespace fuzz {

/// A file of this process.
struct ScratchFile {
  explicit ScratchFile(const char* name)
      : path(std::filesystem::temp_directory_path() / fmt::format("spargo-fuzz-{}-{}", getpid(), name)) {}
  ~ScratchFile() { std::filesystem::remove(path); }

  std::filesystem::path path;
};

/// Ends the run: nothing catches this exception.
inline void require(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

/// Gives `use` the path of a file with these bytes. It may refuse them, but only with a `spargo::Error`.
template <class Use>
int with_file(std::span<const std::uint8_t> bytes, const Use& use) {
  static const Kokkos::ScopeGuard kokkos;
  static const ScratchFile file("input");
  std::ofstream(file.path, std::ios::binary).write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  try {
    use(file.path);
  } catch (const spargo::Error& error) {
    require(*error.what() != '\0', "an error has no message");
  }
  return 0;
}

}  // namespace fuzz
