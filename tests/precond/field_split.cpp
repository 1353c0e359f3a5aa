#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/precond/field_split.hpp>
#include <support/allocations.hpp>
#include <support/solving.hpp>

#include "domains.hpp"

namespace precond_field_split_tests {

using namespace spargo;
using namespace test;
using Catch::Matchers::ContainsSubstring;

/// Each rank's rows i with i % 3 among `remainders`, backwards, and the global rows that they make together.
struct Thirds {
  Array<int> local;
  std::vector<int> global;

  Thirds(const Layout& layout, const std::vector<int>& remainders) {
    std::vector<int> own;
    for (int rank = 0; rank < world().size(); ++rank) {
      for (auto i = static_cast<int>(layout.start(rank + 1)) - 1; i >= layout.start(rank); --i) {
        if (std::ranges::count(remainders, i % 3) == 0) continue;
        global.push_back(i);
        if (rank == world().rank()) own.push_back(i - static_cast<int>(layout.first()));
      }
    }
    local = to_device(Context<>(), "rows", own);
  }
};

/// Every third unknown is a multiplier that ties its two predecessors to the next node. With `is_lumped`, the block of
/// the others is diagonal.
HostMatrix<> constrained_chain(int nodes, bool is_lumped, int seed = 1) {
  HostMatrix<> A(3 * nodes);
  for (int i = 0; i < A.size(); ++i) {
    if (i % 3 != 2) A(i, i) = 3 + random_number(seed, i);
    if (i % 3 != 2 && i >= 3 && !is_lumped) A(i, i - 3) = A(i - 3, i) = -1;
    for (const int j : {i - 2, i - 1, i + 1}) {
      if (i % 3 == 2 && j < A.size()) A(i, j) = A(j, i) = 1.5 + random_number(seed, 7 * i + j);
    }
  }
  return A;
}

int outer_iterations(const HostMatrix<>& host, FieldSplitOptions<double> options) {
  options.variant = FieldSplitVariant::schur;
  return iterations_to_solve(host, [&](const auto& A, const auto& b, const auto& x) {
    return Fgmres(A, AnyPreconditioner<CrsMatrix<double>>(FieldSplit(A, options))).solve(b, x);
  });
}

PreconditionerFactory<double> exact_field_solver() { return &to_rounding_error<double>; }

TEST_CASE("A submatrix has the rows and columns of its index sets, in their order", "[ranks]") {
  const Layout layout = spread(49);
  const Thirds rows(layout, {1});
  const Thirds columns(layout, {0, 2});
  const IndexSet<> row_set(layout, rows.local);
  const IndexSet<> column_set(layout, columns.local);
  Submatrix block(on_device(lopsided_grid<Complex>(7)), row_set, column_set);
  const std::vector<Complex> x = random_vector<Complex>(static_cast<int>(columns.global.size()));
  const Vector<Complex> y(row_set.layout());
  for (const int seed : {1, 2}) {
    if (seed == 2) block.update(on_device(lopsided_grid<Complex>(7, 2)));
    block.result().apply(on_device(x, column_set.layout()), y);
    CHECK(relative_error(whole(y), host_block(lopsided_grid<Complex>(7, seed), rows.global, columns.global) * x) <
          1e-14);
  }
  CHECK_THROWS_WITH(block.update(on_device(laplacian_2d<Complex>(7))), ContainsSubstring("pattern"));
}

TEST_CASE("Additive and multiplicative splits invert the block diagonal and the block triangle", "[ranks]") {
  const Layout layout = spread(81, 3);
  const std::vector<int> field_of = GENERATE(std::vector{0, 1, 2}, std::vector{1, 0, 1});
  FieldSplitOptions<double> options{.variant =
                                        GENERATE(FieldSplitVariant::additive, FieldSplitVariant::multiplicative)};
  options.solvers.assign(std::ranges::max(field_of) + 1, exact_field_solver());
  if (options.solvers.size() == 2 && GENERATE(true, false)) {
    options.index_sets = {Thirds(layout, {1}).local, Thirds(layout, {0, 2}).local};
  } else {
    options.block_size = 3;
    if (options.solvers.size() == 2) options.components = field_of;
  }
  FieldSplit M(on_device(lopsided_grid(9), layout, layout), options);
  const std::vector<double> z = random_vector(81);
  for (const int seed : {1, 2}) {
    HostMatrix<> kept = lopsided_grid(9, seed);
    for (int i = 0; i < 81; i += 4) kept(i, i) += seed;
    M.update(on_device(kept, layout, layout));
    for (int i = 0; i < 81; ++i) {
      std::erase_if(kept.rows[i], [&](const auto& entry) {
        const int order = field_of[entry.first % 3] - field_of[i % 3];
        return options.variant == FieldSplitVariant::additive ? order != 0 : order > 0;
      });
    }
    CHECK(relative_error(preconditioned(M, kept * z, layout), z) < 1e-12);
  }
}

TEST_CASE("With exact solvers, Schur splits take the 3, 2, 2 and 1 steps of Murphy, Golub and Wathen", "[ranks]") {
  const bool is_lumped = GENERATE(true, false);  // then the diagonal approximation is exact; else iterations make it so
  for (const auto& [factors, steps] : {std::pair{SchurFactors::diagonal, 3},
                                       {SchurFactors::lower, 2},
                                       {SchurFactors::upper, 2},
                                       {SchurFactors::full, 1}}) {
    CHECK(outer_iterations(constrained_chain(12, is_lumped), {.solvers = {exact_field_solver(), exact_field_solver()},
                                                              .schur_factors = factors,
                                                              .schur_iterations = is_lumped ? 0 : 50,
                                                              .schur_rtol = 1e-13}) == steps);
  }
}

TEST_CASE("A Schur split follows new values, in A and in the user's Schur matrix", "[ranks]") {
  const Layout layout = spread(36);
  const FieldSplitOptions<double> options{.variant = FieldSplitVariant::schur,
                                          .solvers = {exact_field_solver(), exact_field_solver()},
                                          .schur_factors = SchurFactors::full};
  const std::vector<double> z = random_vector(36);
  const HostMatrix<> changed = constrained_chain(12, true, 2);
  FieldSplit M(on_device(constrained_chain(12, true)), options);
  M.update(on_device(changed));
  CHECK(relative_error(preconditioned(M, changed * z, layout), z) < 1e-11);

  HostMatrix<> complement(12);
  for (int k = 0; k < 36; ++k) {
    for (const auto& [i, left] : changed.rows[k]) {
      for (const auto& [j, right] : changed.rows[k]) {
        if (k % 3 != 2 && i != k && j != k) complement(i / 3, j / 3) -= left * right / changed.rows[k].at(k);
      }
    }
  }
  const Layout multipliers = IndexSet<>(layout, Thirds(layout, {2}).local).layout();
  const auto S = on_device(complement, multipliers, multipliers);
  const std::vector<double> values = to_host(S.context(), S.values());
  fill(S.context(), S.values(), 1.0);
  FieldSplit given(on_device(changed), S, options);
  upload(S.context(), values.data(), S.values());
  given.update(on_device(changed));
  CHECK(relative_error(preconditioned(given, changed * z, layout), z) < 1e-11);
}

TEST_CASE("A Schur split with its defaults solves a saddle point problem, and allocates nothing", "[ranks]") {
  CHECK(outer_iterations(constrained_chain(200, false), {}) < 50);
  const auto A = on_device(constrained_chain(20, false));
  const FieldSplit M(A, {.variant = FieldSplitVariant::schur});
  const Vector<double> r = on_device(random_vector(60), A.row_layout());
  const Vector<double> z(A.row_layout());
  CHECK(allocations_during([&] { M.apply(r, z); }) == 0);
  CHECK_THAT(to_string(M.describe()), ContainsSubstring("field 0: 40 rows") && ContainsSubstring("field 1: 20 rows"));
}

TEST_CASE("A field split refuses fields that do not hold each row once", "[ranks]") {
  const Layout layout = spread(36, 3);
  const auto A = on_device(laplacian_1d(36), layout, layout);
  const Array<int> first = Thirds(layout, {0, 1}).local;
  CHECK_THROWS_WITH(FieldSplit(A), ContainsSubstring("one sign and no zero"));
  CHECK_THROWS_WITH(FieldSplit(A, {.index_sets = {first}}), ContainsSubstring("row 2 is in 0 fields"));
  CHECK_THROWS_WITH(FieldSplit(A, {.index_sets = {first, first}}), ContainsSubstring("row 0 is in 2 fields"));
  CHECK_THROWS_WITH(FieldSplit(A, {.index_sets = {filled(A.context(), "rows", 2, 1)}}),
                    ContainsSubstring("row 1 is listed more than once"));
  CHECK_THROWS_WITH(FieldSplit(A, {.index_sets = {filled(A.context(), "rows", 1, 36)}}),
                    ContainsSubstring("row 36 is outside"));
  CHECK_THROWS_WITH(FieldSplit(A, {.variant = FieldSplitVariant::schur, .block_size = 3}),
                    ContainsSubstring("needs 2 fields, not 3"));
  CHECK_THROWS_WITH(FieldSplit(on_device(constrained_chain(12, true), layout, layout),
                               {.variant = FieldSplitVariant::schur, .block_size = 3, .components = {0, 1, 0}}),
                    ContainsSubstring("zero diagonal in global row 2"));
  CHECK_THROWS_WITH(FieldSplit(on_device(constrained_chain(12, true))),  // multiplicative, with A11 = 0
                    ContainsSubstring("field 1") && ContainsSubstring("global row 2"));
}

}  // namespace precond_field_split_tests
