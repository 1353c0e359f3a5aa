// Any bytes are either refused, or read as a valid matrix that survives being written and read again.

#include <algorithm>
#include <cstring>
#include <spargo/io/read.hpp>
#include <spargo/io/write.hpp>

#include "harness.hpp"

namespace {

using Scalar = Kokkos::complex<double>;
using Matrix = spargo::CrsMatrix<Scalar>;

bool is_same(double a, double b) { return a == b || (a != a && b != b); }

void require_same(const Matrix& A, const Matrix& B) {
  const auto host = [&](const auto& array) { return to_host(A.context(), array); };
  const auto same = [](Scalar a, Scalar b) { return is_same(a.real(), b.real()) && is_same(a.imag(), b.imag()); };
  fuzz::require(A.rows() == B.rows() && A.columns() == B.columns(), "the shape changed");
  fuzz::require(host(A.pattern().offsets) == host(B.pattern().offsets), "the rows changed");
  fuzz::require(host(A.pattern().indices) == host(B.pattern().indices), "the columns changed");
  fuzz::require(std::ranges::equal(host(A.values()), host(B.values()), same), "the values changed");
}

void read_back(const Matrix& A, spargo::FileFormat format) {
  static const fuzz::ScratchFile copy("copy");
  try {
    spargo::write_matrix(copy.path, A, {.format = format});
    require_same(A, spargo::read_matrix<Scalar>(copy.path));
  } catch (const spargo::Error& error) {
    fuzz::require(false, error.what());
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  return fuzz::with_file({bytes, size}, [](const std::filesystem::path& path) {
    const spargo::MatrixFile file(path, {}, {.most_empty_rows = 100});
    for (int number = 0; number < std::ssize(file.vector_sizes()); ++number) {
      const auto x = file.vector<Scalar>(file.vector_size(number), number);
      fuzz::require(x.size() == file.vector_sizes()[number], "a vector has the wrong length");
    }
    const Matrix A = file.matrix<Scalar>();
    fuzz::require(A.entries() == file.entries(), "the entries are miscounted");
    read_back(A, spargo::FileFormat::matrix_market);
    read_back(A, spargo::FileFormat::petsc);
  });
}
