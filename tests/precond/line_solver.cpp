#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/precond/line_solver.hpp>
#include <support/extruded.hpp>

namespace precond_line_solver_tests {

using namespace spargo;

/// The entries between nodes that are equal or next to each other in a column.
template <class Scalar>
test::HostMatrix<Scalar> along_columns(test::HostMatrix<Scalar> A, const test::Strip& strip) {
  const auto places = strip.places();
  for (int i = 0; i < A.size(); ++i) {
    std::erase_if(A.rows[i], [&](const auto& entry) {
      return places[i / strip.block_size].first != places[entry.first / strip.block_size].first;
    });
  }
  return A;
}

template <class Scalar>
double residual_of(const LineSolver<Scalar>& solver, const test::HostMatrix<Scalar>& T, const Layout& rows) {
  const auto b = test::random_vector<Scalar>(T.size());
  const auto x = test::on_device(std::vector(b.size(), Scalar(std::nan(""))), rows);
  solver.apply(test::on_device(b, rows), x);
  return test::relative_residual(T, b, test::whole(x));
}

TEST_CASE("LineSolver solves the block-tridiagonal part exactly", "[ranks]") {
  const int block_size = GENERATE(1, 2, 5);
  const bool is_given = GENERATE(false, true);
  test::Strip strip(test::uneven_heights(GENERATE(3, 75), 4), block_size, 0.2, test::flat);
  LineSolver<double> solver(strip.matrix(), {block_size, is_given ? std::optional(strip.map()) : std::nullopt});
  CHECK(residual_of(solver, along_columns(strip.A, strip), strip.rows()) < 1e-11);

  for (int i = 0; i < strip.A.size(); ++i) strip.A.scale_row(i, 1 + i % 7);
  solver.update(strip.matrix());
  CHECK(residual_of(solver, along_columns(strip.A, strip), strip.rows()) < 1e-10);
}

TEST_CASE("LineSolver takes complex nonsymmetric columns that are too tall for scratch memory", "[ranks]") {
  const test::Strip strip({400, 1, 390, 2}, 2, 0.2, test::flat);
  test::HostMatrix<test::Complex> A(strip.A.size());
  for (int i = 0; i < A.size(); ++i) {
    for (const auto& entry : strip.A.rows[i]) A(i, entry.first) = test::random_number<test::Complex>(i, entry.first);
    A(i, i) += 10;
  }
  const LineSolver<test::Complex> solver(test::on_device(A, strip.rows(), strip.rows()), {2, strip.map()});
  CHECK(residual_of(solver, along_columns(A, strip), strip.rows()) < 1e-14);
}

TEST_CASE("LineSolver cuts a line between the ranks that share it", "[ranks]") {
  auto A = test::laplacian_1d(50);
  const Layout rows = test::spread(50);
  const LineSolver solver(test::on_device(A));
  for (int i = 1; i < 50; ++i) {
    if (rows.owner(i) != rows.owner(i - 1)) A(i, i - 1) = A(i - 1, i) = 0;
  }
  CHECK(residual_of(solver, A, rows) < 1e-13);
}

TEST_CASE("LineSolver names a zero pivot on every rank, and refuses a new pattern", "[ranks]") {
  using Catch::Matchers::ContainsSubstring;
  auto A = test::laplacian_1d(12);
  LineSolver solver(test::on_device(A));
  A(10, 9) = A(9, 10) = 0;
  A(10, 10) = A(11, 11) = 1;
  CHECK_THROWS_WITH(LineSolver(test::on_device(A)), ContainsSubstring("global row 11"));
  A(0, 5) = 1;
  CHECK_THROWS_WITH(solver.update(test::on_device(A)), ContainsSubstring("pattern"));
  CHECK_THROWS_WITH(LineSolver<double>(test::on_device(A), {0}), ContainsSubstring("block_size"));
}

}  // namespace precond_line_solver_tests
