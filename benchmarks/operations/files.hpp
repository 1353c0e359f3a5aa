#pragma once

#include <cstdlib>
#include <filesystem>
#include <spargo/io/read.hpp>
#include <spargo/io/write.hpp>
#include <string>

#include "table.hpp"

namespace operations {

/// A new directory, which goes with all its files.
struct Scratch {
  std::string path = std::filesystem::temp_directory_path() / "spargo-XXXXXX";

  Scratch() {
    if (mkdtemp(path.data()) == nullptr) fail("{} cannot be made. Set TMPDIR to a writable directory", path);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

/// `program` is the path of spargo-solve, whose whole run is timed on one process; or empty.
template <class Scalar>
void time_files(const Table& table, const CrsMatrix<Scalar>& A, const std::string& program) {
  const Scratch scratch;
  for (const std::string ending : {".mtx", ".petsc"}) {
    const std::string path = scratch.path + "/A" + ending;
    write_matrix(path, A);
    const auto file = table.ranks.sum(table.ranks.rank() == 0 ? std::filesystem::file_size(path) : 0);
    const double bytes = Bytes(A).matrix + static_cast<double>(file);
    CrsMatrix<Scalar> B;
    table.add("write_matrix " + ending, bytes, [&] { write_matrix(path, A); });
    table.add("read_matrix " + ending, bytes, [&] { B = read_matrix<Scalar>(path, table.ranks, A.context()); });
    require_equal("read_matrix", B, A);
    if (program.empty() || !table.ranks.is_serial()) continue;
    const std::string command =
        fmt::format("'{}' '{}' --output '{}' >/dev/null", program, path, scratch.path + "/x" + ending);
    table.add("spargo-solve " + ending, bytes + Bytes(A).solve(), [&] {
      if (std::system(command.c_str()) != 0) fail("this failed: {}", command);
    });
  }
}

}  // namespace operations
