#include <fcntl.h>
#include <sys/resource.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <csignal>
#include <io/scratch.hpp>
#include <spargo/io/write.hpp>
#include <support/host_matrix.hpp>

namespace io_write_tests {

using Catch::Matchers::ContainsSubstring;
namespace fs = std::filesystem;

template <class T>
bool same_bits(const spargo::Array<T>& a, const spargo::Array<T>& b) {
  const std::vector<T> x = to_host(spargo::Context<>(), a);
  const std::vector<T> y = to_host(spargo::Context<>(), b);
  return std::ranges::equal(std::as_bytes(std::span(x)), std::as_bytes(std::span(y)));
}

template <class Scalar>
void check_round_trip(int rows, int columns) {
  using Limits = std::numeric_limits<spargo::RealOf<Scalar>>;
  std::vector<Scalar> values = test::random_vector<Scalar>(rows);
  for (int i = 0; i < rows; ++i) {  // of every magnitude, subnormal ones included
    constexpr int lowest = Limits::min_exponent - Limits::digits;
    const int exponent = lowest + static_cast<int>(spargo::uniform(2, i) * (Limits::max_exponent - lowest));
    values[i] *= std::ldexp(spargo::RealOf<Scalar>(1), exponent);
  }
  values[0] = -0.0;
  values[1] = Limits::denorm_min();
  values[2] = Limits::max();
  test::HostMatrix<Scalar> host(rows, columns);
  for (int i = 0; i < rows - 1; ++i) host(i, i % columns) = host(i, 7 * i % columns) = values[i];
  const auto A = test::on_device(host);
  const auto x = test::on_device(values, A.row_layout());

  const test::Scratch scratch;
  std::vector<std::string> names = {"a.mtx", "a.petsc"};
#ifdef SPARGO_HAS_ZLIB
  names.insert(names.end(), {"a.mtx.gz", "a.petsc.gz"});
#endif
  for (const std::string& name : names) {
    CAPTURE(name, rows);
    spargo::write_matrix(scratch / name, A, {.petsc_64_bit_indices = spargo::ComplexScalar<Scalar>});
    const auto B = spargo::read_matrix<Scalar>(scratch / name, test::world());
    CHECK(B.columns() == columns);
    CHECK(same_bits(B.offsets(), A.offsets()));
    CHECK(same_bits(B.indices(), A.indices()));
    CHECK(same_bits(B.values(), A.values()));
    spargo::write_vector(scratch / name, x);
    CHECK(same_bits(spargo::read_vector<Scalar>(scratch / name, x.layout()).values(), x.values()));
  }
}

spargo::Vector<double> third() { return test::on_device<double>({1.0 / 3}, 1); }
const char* const third_as_text = "%%MatrixMarket matrix array real general\n1 1\n3.3333333333333331e-01\n";

TEST_CASE("Written files read back bit for bit", "[ranks]") {
  check_round_trip<double>(40000, 40000);  // longer than any buffer
  check_round_trip<double>(3, 5);
  check_round_trip<Kokkos::complex<float>>(9, 4);
}

TEST_CASE("Vectors follow the matrix in a PETSc file", "[ranks]") {
  const test::Scratch scratch;
  const auto A = test::on_device(test::laplacian_1d(3));
  const auto b = test::on_device<double>({4, 5, 6}, A.row_layout());
  spargo::write_system(scratch / "system", A, {b}, {.format = spargo::FileFormat::petsc});
  CHECK(test::whole(spargo::read_vector(scratch / "system", test::world())) == std::vector<double>{4, 5, 6});
  CHECK_THROWS_WITH(spargo::write_system(scratch / "a.mtx", A, {b}), ContainsSubstring("one object a file"));
  CHECK_THROWS_WITH(spargo::write_vector(scratch / "absent/b.mtx", b), ContainsSubstring("b.mtx: cannot write"));
}

TEST_CASE("A failed write leaves the old file and nothing else") {
  const test::Scratch scratch;
  const fs::path path = scratch.file("old");
  const spargo::Vector<double> x(1000);
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{100, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  std::string message;
  try {
    spargo::write_vector(path, x);
  } catch (const spargo::Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  CHECK_THAT(message, ContainsSubstring("input: cannot write"));
  CHECK(test::content_of(path) == "old");
  CHECK(scratch.count() == 1);
}

TEST_CASE("Writing keeps links, permissions and open descriptors") {
  const test::Scratch scratch;
  const fs::path path = scratch.file("old");
  fs::permissions(path, fs::perms::owner_all);
  fs::create_symlink("input", scratch / "link");
  spargo::write_vector(scratch / "link", third());
  CHECK(fs::is_symlink(scratch / "link"));
  CHECK(test::content_of(path) == third_as_text);
  CHECK(fs::status(path).permissions() == fs::perms::owner_all);

  fs::create_symlink("loop", scratch / "loop");
  CHECK_THROWS_WITH(spargo::write_vector(scratch / "loop", third()), ContainsSubstring("cannot write"));

  const int log = open(scratch.file("before\n", "log").c_str(), O_WRONLY | O_APPEND);
  spargo::write_vector(fmt::format("/dev/fd/{}", log), third());
  close(log);
  CHECK(test::content_of(scratch / "log") == std::string("before\n") + third_as_text);
}

#ifdef SPARGO_HAS_ZLIB
TEST_CASE("Damaged gzip data is refused") {
  const test::Scratch scratch;
  spargo::write_vector(scratch / "x.gz", third());
  std::string bytes = test::content_of(scratch / "x.gz");
  CHECK_THROWS_WITH(spargo::MatrixFile(scratch.file(bytes.substr(0, bytes.size() - 4))),
                    ContainsSubstring("cut short"));
  bytes[bytes.size() - 6] ^= 1;
  CHECK_THROWS_WITH(spargo::MatrixFile(scratch.file(bytes)), ContainsSubstring("damaged"));
}
#endif

}  // namespace io_write_tests
