#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <limits>
#include <spargo/krylov/bicgstab.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/krylov/multi_solver.hpp>
#include <spargo/precond/jacobi.hpp>
#include <spargo/sparse/block_matrix.hpp>
#include <support/allocations.hpp>
#include <support/columns.hpp>
#include <support/conduct.hpp>
#include <support/solving.hpp>
#include <vector>

namespace krylov_multi_solver_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::Reason;
using test::Columns;

/// Rows of very different lengths, some of them empty, that reach across more than 16 bits if there are enough columns.
template <class Scalar>
test::HostMatrix<Scalar> ragged_for_interleaving(int rows, int columns, int typical_length) {
  test::HostMatrix<Scalar> A(rows, columns);
  for (int i = 0; i < rows; ++i) {
    for (int k = 0; k < (i * 7) % (2 * typical_length); ++k)
      A(i, static_cast<int>(spargo::uniform(k, i) * columns)) = test::random_number<Scalar>(k + 1, i);
  }
  return A;
}

template <int Width, class Scalar, class Stored>
void check_interleaved_product(const test::HostMatrix<Scalar>& A, const Stored& stored, int count) {
  const spargo::InterleavedMatrix<Stored, Width> interleaved(stored);
  const Columns<Scalar> X = test::random_columns<Scalar>(A.columns, count);
  const spargo::Vector<Scalar> x(interleaved.column_layout());
  const spargo::Vector<Scalar> y(interleaved.row_layout());
  const spargo::MultiVector<Scalar> Y(stored.row_layout(), count);
  spargo::interleave<Width>(test::on_device(X, stored.column_layout()), x);
  const auto squares = spargo::multiply_and_dot(interleaved, x, y, y);
  spargo::deinterleave<Width>(y, Y);
  double expected = 0;
  for (int j = 0; j < count; ++j) {
    CHECK(test::relative_error(test::whole(Y[j]), A * X[j]) < 100 * spargo::epsilon<Scalar>);
    for (const Scalar value : A* X[j]) expected += spargo::squared_magnitude(value);
  }
  CHECK(spargo::magnitude(squares - expected) < 1000 * spargo::epsilon<Scalar> * expected);
}

TEST_CASE("every storage multiplies interleaved columns", "[multi_solver][ranks]") {
  const auto [rows, columns, length] = GENERATE(table<int, int, int>({{3, 3, 4}, {303, 90000, 4}, {150, 600, 60}}));
  const auto A = ragged_for_interleaving<double>(rows, columns, length);
  const auto crs = test::on_device(A, test::spread(rows, 3), test::spread(columns, 3));
  check_interleaved_product<8>(A, crs, 7);
  check_interleaved_product<2>(A, spargo::SlicedMatrix(crs), 2);
  check_interleaved_product<4>(A, spargo::BlockMatrix<double, 3>(crs), 4);
  const auto complex = ragged_for_interleaving<test::Complex>(rows, columns, length);
  check_interleaved_product<4>(complex, test::on_device(complex), 4);
}

TEST_CASE("columns that are solved together each meet the stopping rule", "[multi_solver][ranks]") {
  auto A = test::laplacian_2d(16);
  const auto matrix = test::on_device(A);
  auto solver = spargo::multi_solver<spargo::Cg>(matrix, spargo::Jacobi(matrix));

  SECTION("whatever their number and size") {
    Columns<double> B = test::random_columns(A.size(), GENERATE(0, 1, 8, 13));
    for (std::size_t j = 0; j < B.size(); ++j) {
      for (double& value : B[j]) value *= std::pow(1e30, static_cast<double>(j) - 6);
    }
    test::check_columns(A, B, solver);
  }
  SECTION("in about the iterations of one, and without allocating again") {
    const Columns<double> B = test::random_columns(A.size(), 8);
    const auto b = test::on_device(B, matrix.row_layout());
    const spargo::MultiVector<double> x(matrix.row_layout(), 8);
    const int alone = spargo::Cg(matrix, spargo::Jacobi(matrix)).solve(b[0], x[0]).iterations;
    int steps = 0;
    solver.options().monitor = [&](int /*iteration*/, double /*residual*/) { ++steps; };
    const int iterations = test::check_columns(A, B, solver);
    CHECK(iterations == steps);
    CHECK(steps <= alone + 5);
    std::vector<spargo::SolveResult> results;
    fill(x[0], 0);
    CHECK(test::allocations_during([&] { results = solver.solve(b, x); }) == 0);
    for (const auto& result : solver.solve(b, x)) CHECK((result.converged() && result.iterations == 0));
  }
  SECTION("whatever the scale of the matrix") {
    Columns<double> B = test::random_columns(A.size(), 8);
    const int iterations = test::check_columns(A, B, solver);
    A.scale(GENERATE(1e-100, 1e100));
    solver.update(test::on_device(A));
    CHECK(test::check_columns(A, B, solver) == iterations);
  }
  SECTION("from guesses that are far off") {
    const Columns<double> B = test::random_columns(A.size(), 8);
    const auto x = test::on_device(test::random_columns(A.size(), 8, 100), matrix.row_layout());
    for (int j = 0; j < 8; ++j) scale(std::pow(14.0, j), x[j], x[j]);
    for (const auto& result : solver.solve(test::on_device(B, matrix.row_layout()), x)) CHECK(result.converged());
    for (int j = 0; j < 8; ++j) CHECK(test::relative_residual(A, B[j], test::whole(x[j])) <= 1.01e-8);
  }
  SECTION("or say that it is out of reach") {
    solver.options().rtol = 1e-19;
    const auto b = test::on_device(test::random_columns(A.size(), 4), matrix.row_layout());
    for (const auto& result : solver.solve(b, spargo::MultiVector<double>(matrix.row_layout(), 4)))
      CHECK((result.reason == Reason::stagnated && result.relative_residual < 1e-13));
  }
  SECTION("after an update to penalty rows") {
    const int last = A.size() - 1;
    A(0, 0) += 1e30, A(last, last) += 1e30;
    solver.update(test::on_device(A));
    const Columns<double> exact = test::random_columns(A.size(), 5);
    Columns<double> B;
    for (const auto& column : exact) B.push_back(A * column);
    const spargo::MultiVector<double> x(matrix.row_layout(), 5);
    for (const auto& result : solver.solve(test::on_device(B, matrix.row_layout()), x)) CHECK(result.converged());
    for (int j = 0; j < 5; ++j) CHECK(test::relative_error(test::whole(x[j]), exact[j]) < 1e-5);
  }
}

TEST_CASE("columns are solved on few rows or none", "[multi_solver][ranks]") {
  const int n = GENERATE(0, 1, 6);
  const auto A = test::laplacian_1d(n);
  const auto rows =
      test::Layout::from_local_size(test::world(), test::world().rank() == test::world().size() / 2 ? n : 0);
  const auto matrix = test::on_device(A, rows, rows);
  const Columns<double> B = test::random_columns(n, 8);
  const spargo::MultiVector<double> x(rows, 8);
  const auto results =
      spargo::multi_solver<spargo::Cg>(matrix, spargo::Jacobi(matrix)).solve(test::on_device(B, rows), x);
  for (int j = 0; j < 8; ++j) {
    CHECK((results[j].converged() && results[j].iterations <= n));
    CHECK(test::relative_error(A * test::whole(x[j]), B[j]) < 1e-7);
  }
}

TEST_CASE("columns are solved on the instance of the matrix", "[multi_solver]") {
  const auto context = test::context_on_new_instance();
  const auto A = test::on_device(test::laplacian_2d(8), 64, 64).on(context);
  auto solver = spargo::multi_solver<spargo::Cg>(A, spargo::Jacobi(A));
  const auto b = test::on_device(test::random_columns(64, 9), 64);
  const spargo::MultiVector<double> x(A.row_layout(), 9);
  test::check_conduct(context, [&] {
    for (const auto& column : x) fill(context, column.values(), 0.0);
    for (const auto& result : solver.solve(b, x)) CHECK(result.converged());
  });
}

TEST_CASE("each column has its own result", "[multi_solver][ranks]") {
  auto A = test::laplacian_1d(40);
  A(0, 0) = A(39, 39) = 1;
  const auto matrix = test::on_device(A);
  auto solver = spargo::multi_solver<spargo::Cg>(matrix, spargo::Jacobi(matrix));
  Columns<double> B = test::random_columns(40, 8);
  for (auto& column : B) column = A * column;
  B[2].assign(40, 0);
  B[5].assign(40, 1);
  const auto b = test::on_device(B, matrix.row_layout());
  const auto x = test::on_device(test::random_columns(40, 8, 100), matrix.row_layout());

  SECTION("if one has no solution") {
    const auto results = solver.solve(b, x);
    CHECK(results[5].reason == Reason::inconsistent);
    CHECK((results[2].converged() && results[2].iterations == 0 && norm(x[2]) == 0));
    for (const int j : {0, 1, 3, 4, 6, 7}) {
      CHECK(results[j].converged());
      CHECK(test::relative_residual(A, B[j], test::whole(x[j])) <= 1.01e-8);
    }
  }
  SECTION("which is that of a single solve if the shared run fails") {
    solver.options().max_iterations = 3;
    const auto alone = test::on_device(test::whole(x[7]), matrix.row_layout());
    const auto expected = spargo::Cg(matrix, spargo::Jacobi(matrix), solver.options()).solve(b[7], alone);
    const auto results = solver.solve(b, x);
    CHECK(results[7].reason == Reason::iteration_limit);
    CHECK(results[7].iterations == 3);
    CHECK(results[7].residual_norm == expected.residual_norm);
    CHECK(test::whole(x[7]) == test::whole(alone));
  }
  SECTION("and bad input is refused") {
    CHECK_THROWS_WITH(solver.solve(b, x.first(7)), ContainsSubstring("8 columns, but X has 7"));
    CHECK_THROWS_WITH(solver.solve(b, b), ContainsSubstring("also a column of B"));
    B[6][39] = std::numeric_limits<double>::quiet_NaN();
    CHECK_THROWS_WITH(solver.solve(test::on_device(B, matrix.row_layout()), x),
                      ContainsSubstring("column 6: row 39 of b"));
    CHECK_THROWS_WITH(solver.solve(b, test::on_device(B, matrix.row_layout())),
                      ContainsSubstring("column 6: row 39 of the initial guess"));
    A(20, 19) = std::numeric_limits<double>::infinity();
    CHECK_THROWS_WITH((solver.update(test::on_device(A)), solver.solve(b, x)), ContainsSubstring("row 20"));
    CHECK(solver.options().max_iterations == spargo::KrylovOptions().max_iterations);
  }
}

TEST_CASE("columns share a solve with any operator and preconditioner", "[multi_solver][ranks]") {
  using test::Complex;
  using V = spargo::Vector<Complex>;
  auto A = test::laplacian_2d<Complex>(10);
  for (int i = 1; i < A.size(); ++i) A(i, i) += Complex(1, 0.5), A(i, i - 1) -= Complex(0.5, 0.2);
  const auto matrix = test::on_device(A);
  const spargo::Jacobi jacobi(matrix);
  const spargo::MatrixFree<Complex> op(matrix.row_layout(), [&](const V& x, const V& y) { matrix.apply(x, y); });
  auto solver = spargo::multi_solver<spargo::Bicgstab, 4>(op, [&](const V& r, const V& z) { jacobi.apply(r, z); });
  int steps = 0;
  solver.options().monitor = [&](int /*iteration*/, double /*residual*/) { ++steps; };
  const int iterations = test::check_columns(A, test::random_columns<Complex>(A.size(), 3), solver);
  CHECK(iterations == steps);
}

}  // namespace krylov_multi_solver_tests
