#include <catch2/catch_template_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <numeric>
#include <random>
#include <spargo/sparse/dirichlet.hpp>

#include "reference.hpp"

namespace sparse_assembly_tests {

using Catch::Matchers::ContainsSubstring;
using spargo::Assembly;
using spargo::CooAssembler;
using spargo::VectorAssembler;
using test::array;
using test::Complex;
using test::HostMatrix;
using test::matrix_error;
using test::Split;

/// This rank's share of random triplets, some with negative indices, and the sums over all ranks.
template <class Scalar, class Integer>
struct Triplets {
  Triplets(int row_count, int column_count, int count, int seed) : matrix(row_count, column_count), vector(row_count) {
    for (int k = 0; k < count; ++k) {
      const int i = k % 11 == 4 ? -1 - k : static_cast<int>(std::pow(spargo::uniform(1, k), 3) * row_count);
      const int j = k % 13 == 5 ? -1 : static_cast<int>(spargo::uniform(2, k) * column_count);
      const auto value = test::random_number<Scalar>(seed, k);
      if (i >= 0) vector[i] += value;
      if (i >= 0 && j >= 0) matrix(i, j) += value;
      if (k % 3 % test::world().size() != test::world().rank()) continue;  // a fourth rank has nothing to add
      rows.push_back(i);
      columns.push_back(j);
      values.push_back(value);
    }
  }

  std::vector<Integer> rows;
  std::vector<Integer> columns;
  std::vector<Scalar> values;
  HostMatrix<Scalar> matrix;
  std::vector<Scalar> vector;
};

template <class Scalar, class Index>
void check_assembly(int m, int n, int count, Split split) {
  CAPTURE(m, n, count, split);
  constexpr double rounding = test::rounding<Scalar>;
  const Triplets<Scalar, Index> first(m, n, count, 3);
  Triplets<Scalar, Index> second(m, n, count, 4);
  const auto rows = test::split(split, m);
  const CooAssembler<Scalar, spargo::DefaultDevice, Index> assembler(rows, test::spread(n), array(first.rows),
                                                                     array(first.columns));
  const VectorAssembler<Scalar> vector_assembler(rows, array(first.rows));
  const auto A = assembler.assemble(array(first.values));
  const auto b = vector_assembler.assemble(array(first.values));
  CHECK(matrix_error(A, first.matrix) <= rounding);
  CHECK(test::relative_error(test::whole(b), first.vector) <= rounding);

  spargo::fill(A.context(), A.values(), Scalar(std::nanf("")));
  fill(b, Scalar(std::nanf("")));
  for (const Assembly mode : {Assembly::insert, Assembly::add}) {
    assembler.assemble(array(second.values), A, mode);
    vector_assembler.assemble(array(second.values), b, mode);
    CHECK(matrix_error(A, second.matrix) <= rounding);
    CHECK(test::relative_error(test::whole(b), second.vector) <= rounding);
    second.matrix.scale(2);
    for (Scalar& value : second.vector) value *= 2;
  }
}

TEMPLATE_TEST_CASE("assembly sums repeats and ignores negative indices", "[sparse][ranks]", float, double, Complex) {
  const Split split = GENERATE(Split::even, Split::one_rank, Split::lopsided);
  check_assembly<TestType, int>(0, 0, 0, split);
  check_assembly<TestType, int>(6, 6, 0, split);
  check_assembly<TestType, int>(2, 1, 3000, split);
  check_assembly<TestType, int>(900, 40, 500, split);
  check_assembly<TestType, int>(256, 3000, 20000, split);
}

TEST_CASE("assembly takes 64-bit indices", "[sparse][ranks]") {
  check_assembly<double, std::int64_t>(70, 50, 2000, Split::even);
}

TEST_CASE("assembly ignores the order of the entries, and which rank has them", "[sparse][ranks]") {
  const int seed = GENERATE(range(0, 12));
  CAPTURE(seed);
  const auto draw = [](int stream, int k, int bound) { return static_cast<int>(spargo::uniform(stream, k) * bound); };
  const int m = 1 + draw(1, seed, 60);
  const int n = 1 + draw(2, seed, 60);
  std::vector<int> order(1 << seed);
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 generator(seed);
  for (int shuffle = 0; shuffle < 3; ++shuffle, std::ranges::shuffle(order, generator)) {
    HostMatrix<> expected(m, n);
    std::vector<int> rows;
    std::vector<int> columns;
    std::vector<double> values;
    for (const int k : order) {
      const int i = draw(3, k, m);
      const int j = draw(4, k, n);
      const double value = draw(5, k, 2001) - 1000;  // whole numbers, whose sums are exact in any order
      expected(i, j) += value;
      if (draw(6 + shuffle, k, test::world().size()) != test::world().rank()) continue;
      rows.push_back(i);
      columns.push_back(j);
      values.push_back(value);
    }
    const CooAssembler<double> assembler(test::spread(m), test::spread(n), array(rows), array(columns));
    CHECK(matrix_error(assembler.assemble(array(values)), expected) == 0);
  }
}

TEST_CASE("repeats are summed in the order of the input", "[sparse]") {
  constexpr int count = 30000;
  std::vector<int> indices(count);
  std::vector<double> values = test::random_vector(count);
  std::vector<double> sums(50);
  for (int k = 0; k < count; ++k) {
    indices[k] = static_cast<int>(spargo::uniform(2, k) * 50);
    values[k] = std::ldexp(values[k], k % 40);
    sums[indices[k]] += values[k];
  }
  const Kokkos::View<const int*> list = array(indices).view();
  const Kokkos::View<const double*> inputs = array(values).view();
  const auto A = CooAssembler<double>(50, 50, list, list).assemble(inputs);
  CHECK(to_host(A.context(), A.values()) == sums);
  CHECK(to_host(VectorAssembler<double>(50, list).assemble(inputs)) == sums);
}

TEST_CASE("every rank adds to all of a 2 by 2 matrix", "[sparse][ranks]") {
  const CooAssembler<double> assembler(test::spread(2), test::spread(2), array<int>({0, 0, 1, 1}),
                                       array<std::int64_t>({0, 1, 0, 1}));
  const auto A = assembler.assemble(array<double>({1, 1, 1, 1}));
  HostMatrix<> expected(2);
  expected(0, 0) = expected(0, 1) = expected(1, 0) = expected(1, 1) = test::world().size();
  CHECK(matrix_error(A, expected) == 0);
  const spargo::Vector<double> y(A.row_layout());
  A.apply(test::on_device(std::vector{1.0, 10.0}, A.column_layout()), y);
  CHECK(test::whole(y) == std::vector(2, 11.0 * test::world().size()));
}

TEST_CASE("bad triplets on one rank are an error on all", "[sparse][ranks]") {
  const bool is_last = test::world().rank() == test::world().size() - 1;
  const auto layout = test::spread(6);
  const auto good = array<int>({0, 5});
  const auto stray = is_last ? array<int>({0, 6}) : good;
  const auto wraps_around = array<std::int64_t>({0, is_last ? std::int64_t{1} << 32 : 0});
  const auto shorter = is_last ? array<int>({0}) : good;
  using Assembler = CooAssembler<double>;
  CHECK_THROWS_WITH(Assembler(layout, layout, stray, good), ContainsSubstring("entry 1 has row 6"));
  CHECK_THROWS_WITH(Assembler(layout, layout, good, stray), ContainsSubstring("entry 1 has column 6"));
  CHECK_THROWS_WITH(Assembler(layout, layout, good, wraps_around), ContainsSubstring("column 4294967296"));
  CHECK_THROWS_WITH(Assembler(layout, layout, good, shorter), ContainsSubstring("1 column indices"));
  CHECK_THROWS_WITH(VectorAssembler<double>(layout, stray), ContainsSubstring("entry 1 has row 6"));

  const Assembler assembler(layout, layout, good, good);
  const auto too_few = array(std::vector<double>(is_last ? 1 : 2));
  CHECK_THROWS_WITH(assembler.assemble(too_few), ContainsSubstring("1 values"));
  CHECK_THROWS_WITH(VectorAssembler<double>(layout, good).assemble(too_few), ContainsSubstring("1 values"));
  CHECK_THROWS_WITH(assembler.assemble(array<double>({1, 2}), test::on_device(test::laplacian_1d(6))),
                    ContainsSubstring("one that it returned"));
}

TEMPLATE_TEST_CASE("Dirichlet rows keep the symmetry and the solution", "[sparse][ranks]", double, Complex) {
  const auto layout = test::split(GENERATE(Split::even, Split::one_rank, Split::lopsided), 64);
  auto reference = test::laplacian_2d<TestType>(8);
  reference(63, 63) = 0;
  const auto solution = test::random_vector<TestType>(64);
  const auto A = test::on_device(reference, layout, layout);
  const std::vector<int> fixed = {0, 1, 17, 31, 32, 63};
  std::vector<TestType> load = reference * solution;
  std::vector<int> rows = {-1};
  std::vector<TestType> values = {99};
  for (const int i : fixed) {
    load[i] = std::nan("");
    if (i % 2 == 0 && test::world().rank() > 0) continue;  // the odd rows are listed by every rank
    rows.push_back(i);
    values.push_back(solution[i]);
  }
  const auto b = test::on_device(load, layout);
  apply_dirichlet(A, b, array(rows), array(values));

  for (const int i : fixed) {
    for (auto& [j, value] : reference.rows[i]) {
      if (j != i) value = reference(j, i) = 0;
    }
  }
  reference(63, 63) = 1;
  CHECK(matrix_error(A, reference, test::Order::any) == 0);
  CHECK(test::relative_error(test::whole(b), reference * solution) < 1e-14);
}

TEST_CASE("a Dirichlet row needs a diagonal entry", "[sparse][ranks]") {
  auto reference = test::laplacian_1d(8);
  reference.rows[7].erase(7);
  const auto A = test::on_device(reference);
  const spargo::Vector<double> b(A.row_layout());
  CHECK_THROWS_WITH(apply_dirichlet(A, b, array<int>({0, 7}), array<double>({1, 1})),
                    ContainsSubstring("row 7 has no diagonal"));
  CHECK_THROWS_WITH(apply_dirichlet(A, b, array<int>({8}), array<double>({1})), ContainsSubstring("row 8"));
  CHECK(matrix_error(A, reference, test::Order::any) == 0);
}

}  // namespace sparse_assembly_tests
