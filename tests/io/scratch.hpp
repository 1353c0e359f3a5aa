#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <spargo/io/read.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace test {

/// A folder of this process that goes with the object.
class Scratch {
 public:
  Scratch() { std::filesystem::create_directories(folder_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(folder_); }

  std::filesystem::path operator/(std::string_view name) const { return folder_ / name; }

  /// Makes a file and returns its path.
  [[nodiscard]] std::filesystem::path file(std::string_view content, std::string_view name = "input") const {
    std::ofstream(folder_ / name, std::ios::binary) << content;
    return folder_ / name;
  }
  [[nodiscard]] std::ptrdiff_t count() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }

 private:
  std::filesystem::path folder_ = std::filesystem::temp_directory_path() / ("spargo-io-" + std::to_string(getpid()));
};

inline std::string content_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

using Numbers = std::vector<Kokkos::complex<double>>;

/// All positions of the file's matrix, row by row.
inline Numbers dense(const spargo::MatrixFile& file) {
  const auto A = file.matrix<Kokkos::complex<double>>();
  const auto offsets = to_host(A.context(), A.offsets());
  const auto indices = to_host(A.context(), A.indices());
  const auto values = to_host(A.context(), A.values());
  Numbers result(A.rows() * A.columns());
  for (int i = 0; i < A.rows(); ++i) {
    for (int k = offsets[i]; k < offsets[i + 1]; ++k) result[i * A.columns() + indices[k]] = values[k];
  }
  return result;
}

}  // namespace test
