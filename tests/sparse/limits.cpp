#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <core/memory_limit.hpp>
#include <optional>
#include <spargo/sparse/block_matrix.hpp>
#include <spargo/sparse/coo_assembler.hpp>
#include <spargo/sparse/matrix_product.hpp>
#include <spargo/sparse/transpose.hpp>
#include <support/instances.hpp>

#include "reference.hpp"

namespace sparse_limits_tests {

using Catch::Matchers::ContainsSubstring;

/// Runs `work` with ever more memory on the last rank, until it has enough. Until then every rank must hear of the
/// lack. Returns the bytes that were enough.
template <class Work>
std::int64_t starve(const spargo::Context<>& context, const Work& work) {
  const bool is_last = test::world().rank() == test::world().size() - 1;
  for (std::int64_t bytes = 0;; bytes += 2000 + bytes / 2) {
    REQUIRE(bytes < 1 << 30);
    context.pool()->trim();
    try {
      const test::MemoryLimit limit(is_last ? bytes : 1 << 30);
      work();
      return bytes;
    } catch (const spargo::Error& error) {
      REQUIRE_THAT(error.what(), ContainsSubstring("out of") && ContainsSubstring("more bytes are needed"));
    }
  }
}

TEST_CASE("assembly can be tried again after running out of memory", "[sparse][ranks]") {
  constexpr int n = 6000;
  test::HostMatrix<> expected(n);
  std::vector<int> list(n);
  for (int k = 0; k < n; ++k) list[k] = k, expected(k, k) = test::world().size();
  const auto indices = test::array(list);
  const auto ones = test::array(std::vector(n, 1.0));
  const spargo::Context<> context;
  std::optional<spargo::CooAssembler<double>> assembler;
  CHECK(starve(context, [&] { assembler.emplace(test::spread(n), test::spread(n), indices, indices, context); }) > 0);
  spargo::CrsMatrix<double> A;
  CHECK(starve(context, [&] { A = assembler->assemble(ones); }) > 0);
  CHECK(test::matrix_error(A, expected) == 0);
}

TEST_CASE("products and copies can be tried again after running out of memory", "[sparse][ranks]") {
  constexpr int n = 9000;
  const auto reference = test::random_matrix(n, n, test::short_row);
  const auto layout = test::spread(n, 3);
  const auto A = test::on_device(reference, layout, layout).on(spargo::Context<>());  // whose pool is empty
  const auto xs = test::random_vector(n);
  const auto x = test::on_device(xs, layout);
  const spargo::Vector<double> y(layout);
  const auto check = [&](const auto& make, const std::vector<double>& expected) {
    fill(y, 0);
    std::optional<decltype(make())> made;
    CHECK(starve(A.context(), [&] { made.emplace(make()); }) > 0);
    made->apply(x, y);
    CHECK(test::relative_error(test::whole(y), expected) <= test::rounding<double>);
  };
  check([&] { return transpose(transpose(A)); }, reference * xs);
  check([&] { return spargo::SlicedMatrix<double>(A); }, reference * xs);
  check([&] { return spargo::BlockMatrix<double, 3>(A); }, reference * xs);
  check([&] { return multiply(A, A); }, reference * (reference * xs));
}

TEST_CASE("a solver serves on after running out of memory", "[sparse][ranks]") {
  using spargo::Preconditioning;
  const Preconditioning choice =
      GENERATE(Preconditioning::amg, Preconditioning::ilu, Preconditioning::direct, Preconditioning::automatic);
  CAPTURE(choice);
  auto reference = test::laplacian_2d(64);
  const auto A = test::on_device(reference).on(spargo::Context<>());
  const auto bs = test::random_vector(reference.size());
  const auto b = test::on_device(bs, A.row_layout());
  const spargo::Vector<double> x(A.row_layout());
  const spargo::SolveOptions<double> options{.preconditioner = choice};
  std::optional<spargo::Solver<spargo::CrsMatrix<double>>> solver;
  CHECK(starve(A.context(), [&] { solver.emplace(A, options); }) > 0);
  spargo::SolveResult result;
  CHECK(starve(A.context(), [&] { result = solver->solve(b, x); }) > 0);
  CHECK(result.converged());
  CHECK(test::relative_residual(reference, bs, test::whole(x)) <= 1e-8);

  reference.scale(1000);
  const auto stiffer = test::on_device(reference).on(A.context());
  starve(A.context(), [&] {
    solver->update(stiffer);
    result = solver->solve(b, x);
  });
  CHECK(result.converged());
  CHECK(test::relative_residual(reference, bs, test::whole(x)) <= 1e-8);
}

TEST_CASE("rows and triplets beyond the limits are refused before they are read", "[sparse]") {
  constexpr std::int64_t entries = std::int64_t{1} << 31;
  const spargo::Context<> context;
  const spargo::Array<std::int64_t> absent(nullptr, entries);
  CHECK_THROWS_WITH(check_rows(context, 1, 1, test::array<std::int64_t>({0, entries}), absent),
                    ContainsSubstring("a row can hold at most"));
  CHECK_THROWS_WITH(spargo::CooAssembler<double>(1, 1, absent, absent, context),
                    ContainsSubstring("use 64-bit offsets"));
  CHECK(context.pool()->bytes_held() == 0);
}

TEST_CASE("multigrid refuses a dense level or a smoother beyond its limits", "[sparse]") {
  using Options = spargo::AmgOptions<double>;
  CHECK_NOTHROW(Options{.smoother_degree = 8, .coarsest_rows = 1000}.check());
  CHECK_THROWS_WITH(Options{.smoother_degree = 9}.check(), ContainsSubstring("1 to 8"));
  CHECK_THROWS_WITH(Options{.coarsest_rows = 1001}.check(), ContainsSubstring("1 to 1000"));
}

}  // namespace sparse_limits_tests
