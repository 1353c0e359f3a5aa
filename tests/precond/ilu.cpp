#include <algorithm>
#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <precond/factor_reference.hpp>
#include <spargo/precond/ilu.hpp>
#include <support/allocations.hpp>
#include <support/awkward.hpp>
#include <support/solving.hpp>
#include <vector>

namespace precond_ilu_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::IluOptions;
using spargo::TriangularSolve;
using test::Complex;
using test::HostMatrix;

template <class Scalar>
std::vector<Scalar> apply_ilu(const HostMatrix<Scalar>& A, const IluOptions& options) {
  const test::Layout layout = test::spread(A.size(), options.block_size.value_or(1));
  const spargo::Ilu ilu(test::on_device(A, layout, layout), options);
  return test::applied(ilu, test::random_vector<Scalar>(A.size()), layout);
}

/// How far `Ilu` is from the textbook's ILU(fill) of each rank's block.
template <class Scalar>
double ilu_error(const HostMatrix<Scalar>& A, const IluOptions& options, int fill) {
  const int block = options.block_size.value_or(1);
  const auto own = test::own_blocks(A, test::spread(A.size(), block));
  const auto order = test::visiting_order(own, block, options.triangular_solve == TriangularSolve::colours);
  return test::relative_error(apply_ilu(A, options),
                              test::reference_ilu(own, test::random_vector<Scalar>(A.size()), order, block, fill));
}

HostMatrix<> small_ilu_matrix(const std::vector<std::map<int, double>>& rows) {
  HostMatrix<> A(static_cast<int>(rows.size()));
  A.rows = rows;
  return A;
}

TEST_CASE("ILU(k) is the textbook's, for any blocks and in either order", "[precond][ranks]") {
  const int block = GENERATE(1, 2, 3, 4, 5, 12);
  const int fill = GENERATE(0, 1, 2);
  const auto solve = GENERATE(TriangularSolve::levels, TriangularSolve::colours);
  CAPTURE(block, fill, solve);
  const auto A = test::scattered_matrix<Complex>(120, block == 1 ? 4 : 1);
  CHECK(ilu_error(A, {.fill = fill, .block_size = block, .triangular_solve = solve}, fill) < 1e-13);
}

TEST_CASE("ILU is right and repeats bit for bit where it runs in parallel", "[precond][ranks]") {
  HostMatrix<> A = test::convection_2d(200, 3);
  const int reach = GENERATE(0, 4000);  // one-way couplings between the planes of a grid
  for (int i = 0; i < A.size() && reach > 0; ++i) {
    if (i % reach < 200 && i >= 200) A.rows[i].erase(i - 200), A.rows[i - 200].erase(i);
    if (i + reach < A.size()) A(i, i + reach) = -0.5;
    A(i, i) += 0.5;
  }
  const IluOptions options{.triangular_solve = GENERATE(TriangularSolve::levels, TriangularSolve::colours)};
  CHECK(ilu_error(A, options, 0) < 1e-13);
  CHECK((apply_ilu(A, options) == apply_ilu(A, options)));
}

TEST_CASE("ILU copes with dense rows, many colours, single precision and ranks without rows", "[precond][ranks]") {
  CHECK(ilu_error(test::with_hubs(test::laplacian_2d(16), 2, 1, 0.1), {}, 0) < 1e-13);
  CHECK(ilu_error(test::scattered_matrix<double>(80, 300), {.triangular_solve = TriangularSolve::colours}, 0) < 1e-13);
  CHECK(ilu_error(test::scattered_matrix<float>(60), {}, 0) < 1e-6);
  for (const int n : {0, 1}) {
    CHECK(ilu_error(test::laplacian_1d(n), {.fill = 1, .triangular_solve = TriangularSolve::colours}, 1) < 1e-15);
    CHECK(ilu_error(test::laplacian_1d(n), {.drop_tolerance = 0.1, .factor_sweeps = 1}, 0) < 1e-15);
  }
}

TEST_CASE("sweeps approach the exact factors and the exact solves", "[precond][ranks]") {
  const auto A = test::convection_2d(12, 2);
  const int block = GENERATE(1, 3);
  const auto error = [&](int factor_sweeps, int solve_sweeps) {
    const auto solve = solve_sweeps > 0 ? TriangularSolve::sweeps : TriangularSolve::levels;
    return ilu_error(A,
                     {.fill = 1,
                      .block_size = block,
                      .factor_sweeps = factor_sweeps,
                      .triangular_solve = solve,
                      .solve_sweeps = std::max(solve_sweeps, 1)},
                     1);
  };
  CHECK(error(3, 0) < error(1, 0) / 2);
  CHECK(error(0, 4) < error(0, 1) / 2);
  CHECK(error(40, 41) < 1e-13);  // more sweeps than levels
}

TEST_CASE("threshold ILU spans ILU(0) to the complete factors", "[precond][ranks]") {
  const auto A = test::scattered_matrix<Complex>(60);
  const int block = GENERATE(1, 2);
  CHECK(ilu_error(A, {.drop_tolerance = 0, .most_fill = 60, .block_size = block}, 60) < 1e-13);
  CHECK(ilu_error(A, {.drop_tolerance = 1e3, .block_size = block}, 0) < 1e-13);
  CHECK(ilu_error(A, {.drop_tolerance = 0, .most_fill = 0, .block_size = block}, 0) < 1e-13);
}

TEST_CASE("threshold ILU keeps the large fill, whatever the scale of the rows", "[precond]") {
  auto A = test::convection_2d(12, 2);
  const auto entries = [&](const IluOptions& options) {
    return spargo::Ilu(test::on_device(A), options).local_entries();
  };
  const std::int64_t loose = entries({.drop_tolerance = 0.05});
  CHECK(entries({}) < loose);
  CHECK(loose < entries({.drop_tolerance = 1e-3}));
  CHECK(entries({.drop_tolerance = 0, .most_fill = 1}) <= entries({}) + 2 * A.size());
  CHECK(ilu_error(A, {.drop_tolerance = 0, .most_fill = 2}, 144) < ilu_error(A, {.fill = 1}, 144));
  for (int i = 0; i < A.size(); i += 2) A.scale_row(i, 0x1p-100);
  CHECK(entries({.drop_tolerance = 0.05}) == loose);
}

TEST_CASE("threshold ILU takes fill from the largest entries of a dense row only", "[precond]") {
  const int n = 2000;
  HostMatrix<> A(n);
  A(0, 0) = n;
  for (int i = 1; i < n; ++i) A(i, i) = 4, A(i, 0) = 1, A(0, i) = i == 200 ? n : 1e-3 / i;
  const IluOptions options{.drop_tolerance = 0, .most_fill = 100};
  // The whole row would give nearly every row 100 entries in each triangle.
  const spargo::Ilu ilu(test::on_device(A), options);
  CHECK(ilu.local_entries() < 140 * n);
  const auto x = test::random_vector(n);
  CHECK(test::relative_error(test::applied(ilu, A * x, n), x) < 1e-6);
}

TEST_CASE("ILU finds dense blocks, and pivots within them", "[precond]") {
  HostMatrix<> A = test::with_fill(test::laplacian_1d(15), 5, 0);
  A(0, 0) = 0;
  const auto x = test::random_vector(15);
  const spargo::Ilu ilu(test::on_device(A));
  CHECK(ilu.block_size() == 5);
  CHECK(test::relative_error(test::applied(ilu, A * x, 15), x) < 1e-13);
  CHECK(spargo::Ilu(test::on_device(test::laplacian_2d(4))).block_size() == 1);

  const std::vector<double> b = A * x;
  for (auto& row : A.rows) {
    for (auto& [j, value] : row) value *= j % 5 == 2 ? 1e-20 : 1;  // an unknown in other units
  }
  std::vector<double> found = test::applied(spargo::Ilu(test::on_device(A)), b, 15);
  for (int j = 2; j < 15; j += 5) found[j] *= 1e-20;
  CHECK(test::relative_error(found, x) < 1e-13);
}

TEST_CASE("ILU takes unsorted and repeated columns, wide indices, and a missing diagonal", "[precond]") {
  const auto A = test::scattered_matrix<double>(40, 12);
  std::vector<std::int64_t> offsets = {0};
  std::vector<std::int64_t> columns;
  std::vector<double> values;
  for (const auto& row : A.rows) {
    for (const double share : {0.25, 0.75}) {
      for (auto entry = row.rbegin(); entry != row.rend(); ++entry)
        columns.push_back(entry->first), values.push_back(share * entry->second);
    }
    offsets.push_back(std::ssize(values));
  }
  const spargo::Context<> context;
  const spargo::CrsMatrix<double, spargo::DefaultDevice, std::int64_t> jumbled(
      40, 40, to_device(context, "offsets", offsets), to_device(context, "columns", columns),
      to_device(context, "values", values), context);
  const IluOptions options{.block_size = GENERATE(1, 2)};
  const auto z = test::applied(spargo::Ilu(jumbled, options), test::random_vector(40), 40);
  CHECK(test::relative_error(z, apply_ilu(A, options)) < 1e-14);

  const spargo::Ilu hollow(test::on_device(small_ilu_matrix({{{0, 1}, {1, 1}}, {{0, 1}}})));
  CHECK(test::applied(hollow, std::vector<double>{5, 2}, 2) == std::vector<double>{2, 3});
}

TEST_CASE("ILU names a bad row on every rank", "[precond][ranks]") {
  const auto make = [](const HostMatrix<>& A, const IluOptions& options = {}) { return apply_ilu(A, options); };
  CHECK_THROWS_WITH(make(small_ilu_matrix({{{1, 1}}, {{0, 1}}})), ContainsSubstring("zero pivot in global row 0"));
  HostMatrix<> A = test::laplacian_1d(24);
  A.rows[20] = {{20, 0.1}, {21, 0.3}};
  A.rows[21] = {{20, 0.3}, {21, 0.9}};  // cancels but for rounding
  CHECK_THROWS_WITH(make(A), ContainsSubstring("ILU(0): zero pivot in global row 21"));
  CHECK_THROWS_WITH(make(A, {.block_size = 2}), ContainsSubstring("singular pivot block at global row 20"));
  A.rows[21].clear();
  CHECK_THROWS_WITH(make(A, {.triangular_solve = TriangularSolve::colours}), ContainsSubstring("global row 21"));
  A(7, 8) = std::numeric_limits<double>::infinity();
  CHECK_THROWS_WITH(make(A, {.drop_tolerance = 0.1, .shift = true}),
                    ContainsSubstring("row 7 of the matrix holds a NaN"));

  A = test::laplacian_1d(24);
  CHECK_THROWS_WITH(make(A, {.fill = -1}), ContainsSubstring("fill is -1"));
  CHECK_THROWS_WITH(make(A, {.fill = 1, .drop_tolerance = 0.1}), ContainsSubstring("not both"));
  CHECK_THROWS_WITH(spargo::Ilu(test::on_device(A), {.block_size = 5}), ContainsSubstring("whole blocks"));
  CHECK_THROWS_WITH(spargo::Ilu(test::on_device(A), {.block_size = 33}), ContainsSubstring("1 to 32"));
  CHECK_THROWS_WITH(spargo::Ilu(test::on_device(HostMatrix<>(4, 5))), ContainsSubstring("square"));
}

TEST_CASE("a shift factorises a nearby matrix", "[precond]") {
  const HostMatrix<> A = small_ilu_matrix({{{1, 1}}, {{0, 1}}});
  const spargo::Ilu ilu(test::on_device(A), {.shift = true});
  CHECK(ilu.shift() > 0);
  CHECK(test::relative_error(test::applied(ilu, std::vector<double>{5, 2}, 2), {2, 5}) < 0.01);
  CHECK(spargo::Ilu(test::on_device(test::laplacian_1d(4)), {.shift = true}).shift() == 0);
}

TEST_CASE("ILU updates its copies too, at any scale, and allocates nothing then", "[precond][ranks]") {
  HostMatrix<> A = test::laplacian_2d(16);
  const auto first = test::on_device(A);
  const test::Layout& layout = first.row_layout();
  const auto r = test::random_vector(A.size());
  spargo::Ilu ilu(first, GENERATE(IluOptions{}, IluOptions{.drop_tolerance = 0.01, .factor_sweeps = 2}));
  const spargo::Ilu shared = ilu;
  std::vector<double> expected = test::applied(ilu, r, layout);
  ilu.update(first);

  const double factor = GENERATE(1e-100, 1e100);
  A.scale(factor);
  for (double& value : expected) value /= factor;
  const auto second = test::on_device(A).on(first.context());
  const auto z = test::on_device(r, layout);
  CHECK(test::allocations_during([&] { ilu.update(second), shared.apply(z, z); }) == 0);
  CHECK(test::relative_error(test::whole(z), expected) < 1e-13);

  A(0, 9) = 1;
  CHECK_THROWS_WITH(ilu.update(test::on_device(A)), ContainsSubstring("pattern"));
}

TEST_CASE("any NaN passes through ILU and leaves no trace", "[precond]") {
  const spargo::Ilu ilu(test::on_device(test::laplacian_2d(4)));
  const auto r = test::random_vector(16);
  const auto expected = test::applied(ilu, r, 16);
  const std::vector<double> all_ones(16, std::bit_cast<double>(~std::uint64_t{0}));
  CHECK(std::isnan(test::applied(ilu, all_ones, 16)[0]));
  CHECK(test::applied(ilu, r, 16) == expected);
}

TEST_CASE("incomplete Cholesky is Hermitian and positive", "[precond][ranks]") {
  const auto B = test::scattered_matrix<Complex>(60);
  HostMatrix<Complex> A(60);
  for (int i = 0; i < 60; ++i) {
    for (const auto& [j, value] : B.rows[i]) A(i, j) += value, A(j, i) += spargo::conjugate(value);
  }
  const test::Layout layout = test::spread(60, 3);
  const auto matrix = test::on_device(A, layout, layout);
  const auto x = test::random_vector<Complex>(60, 1);
  const auto y = test::random_vector<Complex>(60, 2);
  for (const IluOptions& options :
       {IluOptions{.fill = 1, .block_size = 3}, IluOptions{.drop_tolerance = 1e-3, .most_fill = 2},
        IluOptions{.triangular_solve = TriangularSolve::sweeps, .solve_sweeps = 1}}) {
    const spargo::IncompleteCholesky M(matrix, options);
    const auto form = [&](const std::vector<Complex>& u, const std::vector<Complex>& v) {
      return dot(test::on_device(u, layout), test::on_device(test::applied(M, v, layout), layout));
    };
    CHECK(spargo::magnitude(form(x, y) - spargo::conjugate(form(y, x))) < 1e-14);
    CHECK(form(x, x).real() > 0);
  }
  const auto own = test::own_blocks(A, layout);
  CHECK(test::relative_error(test::applied(spargo::IncompleteCholesky(matrix, {.fill = 1}), x, layout),
                             test::reference_ilu(own, x, test::visiting_order(own, 1, false), 1, 1)) < 1e-13);
}

TEST_CASE("incomplete Cholesky shifts Kershaw's matrix, and refuses a negative diagonal", "[precond]") {
  HostMatrix<> A = small_ilu_matrix(
      {{{0, 3}, {1, -2}, {3, 2}}, {{0, -2}, {1, 3}, {2, -2}}, {{1, -2}, {2, 3}, {3, -2}}, {{0, 2}, {2, -2}, {3, 3}}});
  const spargo::IncompleteCholesky M(test::on_device(A));
  CHECK(M.name() == "IC(0)");
  CHECK(M.shift() > 0);
  const auto r = test::random_vector(4);
  CHECK(test::relative_error(test::applied(M, r, 4),
                             test::reference_ilu(test::shifted(A, 3 * M.shift()), r, {0, 1, 2, 3})) < 1e-13);
  A(3, 3) = -3;
  for (const int block : {1, 2}) {
    CHECK_THROWS_WITH(spargo::IncompleteCholesky(test::on_device(A), {.block_size = block}),
                      ContainsSubstring(fmt::format("not positive definite at global row {}", 4 - block)));
  }
}

}  // namespace precond_ilu_tests
