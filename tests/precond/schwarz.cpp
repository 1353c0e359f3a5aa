#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <map>
#include <set>
#include <spargo/krylov/cg.hpp>
#include <spargo/precond/jacobi.hpp>
#include <spargo/precond/schwarz.hpp>
#include <support/allocations.hpp>
#include <support/solving.hpp>

#include "domains.hpp"

namespace precond_schwarz_tests {

using namespace spargo;
using namespace test;
using Catch::Matchers::ContainsSubstring;

/// The textbook's Schwarz with exact solves. `subdomain_of(row)` names the subdomain that a row belongs to.
template <class Scalar, class SubdomainOf>
std::vector<Scalar> textbook_schwarz(const HostMatrix<Scalar>& A, const std::vector<Scalar>& r,
                                     const SchwarzOptions<Scalar>& options, const SubdomainOf& subdomain_of) {
  std::map<int, std::set<int>> subdomains;
  for (int i = 0; i < A.size(); ++i) subdomains[subdomain_of(i)].insert(i);
  std::vector<Scalar> z(r.size());
  for (auto [subdomain, members] : subdomains) {
    for (int layer = 0; layer < options.overlap; ++layer) {
      for (const int i : std::vector(members.begin(), members.end())) {
        for (const auto& [j, value] : A.rows[i]) {
          for (int k = 0; k < options.block_size; ++k) members.insert(j - j % options.block_size + k);
        }
      }
    }
    const std::vector<int> rows(members.begin(), members.end());
    const std::vector<Scalar> local = host_elimination(host_block(A, rows, rows), host_part(r, rows));
    for (std::size_t k = 0; k < rows.size(); ++k) {
      if (options.variant == SchwarzVariant::additive || subdomain_of(rows[k]) == subdomain) z[rows[k]] += local[k];
    }
  }
  return z;
}

/// Compares with the textbook, before and after an update.
template <class Scalar, class SubdomainOf>
void check_schwarz(const Layout& layout, SchwarzOptions<Scalar> options, const SubdomainOf& subdomain_of) {
  options.local = &to_rounding_error<Scalar>;
  const std::vector<Scalar> r = random_vector<Scalar>(64);
  Schwarz M(on_device(lopsided_grid<Scalar>(8), layout, layout), options);
  CHECK(relative_error(preconditioned(M, r, layout),
                       textbook_schwarz(lopsided_grid<Scalar>(8), r, options, subdomain_of)) < 1e-12);
  const HostMatrix<Scalar> changed = lopsided_grid<Scalar>(8, 2);
  M.update(on_device(changed, layout, layout));
  CHECK(relative_error(preconditioned(M, r, layout), textbook_schwarz(changed, r, options, subdomain_of)) < 1e-12);
}

/// Even, or with no rows on the second rank.
Layout schwarz_layout(bool has_gap) {
  Layout even = spread(64, 2);
  if (!has_gap || world().is_serial()) return even;
  const int rank = world().rank();
  return Layout::from_local_size(world(), rank > 1 ? even.local_size() : rank == 0 ? even.start(2) : 0);
}

TEST_CASE("Schwarz with one or many subdomains a rank agrees with the textbook", "[ranks]") {
  const Layout layout = schwarz_layout(GENERATE(false, true));
  const SchwarzOptions<double> options{.overlap = GENERATE(0, 1, 3),
                                       .variant = GENERATE(SchwarzVariant::restricted, SchwarzVariant::additive),
                                       .subdomains = GENERATE(1, 3),
                                       .block_size = GENERATE(1, 2)};
  check_schwarz(layout, options, [&](int row) {
    const int rank = layout.owner(row);
    const auto nodes = static_cast<int>(layout.start(rank + 1) - layout.start(rank)) / options.block_size;
    return 10 * rank + static_cast<int>(row - layout.start(rank)) / options.block_size * options.subdomains / nodes;
  });
}

TEST_CASE("Schwarz takes the user's partition, and complex numbers", "[ranks]") {
  const Layout layout = spread(64);
  const auto part_of = [](GlobalIndex row) { return row % 8 < 3 ? 2 : 0; };  // subdomain 1 is empty
  std::vector<int> partition(layout.local_size());
  for (int i = 0; i < layout.local_size(); ++i) partition[i] = part_of(layout.first() + i);
  check_schwarz<Complex>(layout,
                         {.overlap = GENERATE(0, 1),
                          .variant = GENERATE(SchwarzVariant::restricted, SchwarzVariant::additive),
                          .subdomains = 3,
                          .partition = to_device(Context<>(), "partition", partition)},
                         [&](int row) { return 10 * layout.owner(row) + part_of(row); });
}

TEST_CASE("A subdomain can span a group of ranks", "[ranks]") {
  const Layout layout = schwarz_layout(GENERATE(false, true));
  const SchwarzOptions<double> options{.overlap = GENERATE(0, 1, 3),
                                       .variant = GENERATE(SchwarzVariant::restricted, SchwarzVariant::additive),
                                       .ranks_per_subdomain = GENERATE(2, 3)};
  check_schwarz(layout, options, [&](int row) { return layout.owner(row) / options.ranks_per_subdomain; });
}

TEST_CASE("Hierarchical Krylov keeps its inner products within groups", "[ranks]") {
  int group_size = 0;
  const auto inner = [&](const CrsMatrix<double>& B) {
    group_size = B.communicator().size();
    return Cg(B, Jacobi(B), {.rtol = 1e-2});
  };
  const int iterations = iterations_to_solve(laplacian_2d(20), [&](const auto& A, const auto& b, const auto& x) {
    return Fgmres(A, Schwarz(A, {.ranks_per_subdomain = 2, .local = inner})).solve(b, x);
  });
  CHECK(iterations < 20);
  CHECK(group_size == ((world().rank() | 1) < world().size() ? 2 : 1));
}

TEST_CASE("A failure on one rank reaches the ranks that wait within groups", "[ranks]") {
  const auto A = on_device(laplacian_2d(8));
  const Schwarz M(A, {.overlap = 0, .ranks_per_subdomain = 2, .local = &to_rounding_error<double>});
  const auto work = [&] {
    if (world().rank() == 0) fail("the first rank gives up");
    M.apply(on_device(random_vector(64), A.row_layout()), Vector<double>(A.row_layout()));
  };
  CHECK_THROWS_WITH(A.communicator().collectively(work), ContainsSubstring("the first rank gives up"));
}

TEST_CASE("Additive Schwarz with its default solver suits CG, and allocates nothing", "[ranks]") {
  const HostMatrix<> host = laplacian_2d(24);
  const auto A = on_device(host);
  const Schwarz M(A, {.variant = SchwarzVariant::additive, .subdomains = 2});
  const Vector<double> b = on_device(random_vector(host.size()), A.row_layout());
  const Vector<double> x(A.row_layout());
  CHECK(allocations_during([&] { M.apply(b, x); }) == 0);
  fill(x, 0);
  const SolveResult result = Cg(A, M).solve(b, x);
  CHECK(relative_residual(host, random_vector(host.size()), whole(x)) <= 1.01e-8);
  fill(x, 0);
  CHECK(result.iterations < Cg(A).solve(b, x).iterations);
  CHECK_THAT(to_string(M.describe()), ContainsSubstring("additive Schwarz: overlap 1, 2 subdomains for each rank\n  "));
}

TEST_CASE("Schwarz refuses bad input on every rank", "[ranks]") {
  HostMatrix<> host = laplacian_1d(12);
  const auto A = on_device(host);
  CHECK_THROWS_WITH(Schwarz(A, {.overlap = -1}), ContainsSubstring("must not be negative"));
  CHECK_THROWS_WITH(Schwarz(A, {.subdomains = 2, .ranks_per_subdomain = 2}), ContainsSubstring("cannot have several"));
  CHECK_THROWS_WITH(Schwarz(A, {.block_size = 5}), ContainsSubstring("whole blocks of 5"));
  const auto partition = filled(A.context(), "partition", A.local_rows(), world().rank() == 0 ? 2 : 0);
  CHECK_THROWS_WITH(Schwarz(A, {.subdomains = 2, .partition = partition}), ContainsSubstring("subdomain 2 is outside"));
  CHECK_THROWS_WITH(Schwarz(A, {.partition = partition.slice(0, 1)}), ContainsSubstring("1 entries for"));

  Schwarz M(A, {.subdomains = 100, .local = [](const CrsMatrix<double>& B) { return Jacobi(B); }});
  Schwarz grouped(A, {.ranks_per_subdomain = 2, .local = [](const CrsMatrix<double>& B) { return Jacobi(B); }});
  host(10, 10) = 0;
  CHECK_THROWS_WITH(grouped.update(on_device(host)), ContainsSubstring("zero diagonal in global row 10."));
  CHECK_THROWS_WITH(M.update(on_device(host)), ContainsSubstring("zero diagonal in global row 10."));
  host(0, 5) = 1;
  CHECK_THROWS_WITH(M.update(on_device(host)), ContainsSubstring("pattern of the matrix has changed"));
}

}  // namespace precond_schwarz_tests
