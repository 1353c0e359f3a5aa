#ifdef SPARGO_HAS_METIS

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <numeric>
#include <spargo/sparse/repartition.hpp>
#include <support/host_matrix.hpp>

namespace sparse_repartition_tests {

using namespace spargo;
using namespace test;
using Catch::Matchers::ContainsSubstring;

/// An m by m grid of nodes in random order, each reading itself and its left and lower neighbours.
HostMatrix<> shuffled_upwind(int m, int block_size) {
  std::vector<int> place(m * m);
  std::iota(place.begin(), place.end(), 0);
  std::sort(place.begin(), place.end(), [](int a, int b) { return uniform(5, a) < uniform(5, b); });
  HostMatrix<> A(m * m * block_size);
  int entry = 0;
  for (int i = 0; i < m * m; ++i) {
    for (const int j : {i, i % m > 0 ? i - 1 : i, i >= m ? i - m : i}) {
      for (int k = 0; k < block_size; ++k) {
        A(place[i] * block_size + k, place[j] * block_size + (k + 1) % block_size) = random_number(2, entry++);
      }
    }
  }
  return A;
}

/// A x, by way of the new order.
std::vector<double> product(const Repartition<CrsMatrix<double>>& repartition, const CrsMatrix<double>& moved,
                            const Vector<double>& x) {
  const Vector<double> moved_x(repartition.layout());
  const Vector<double> moved_y(repartition.layout());
  const Vector<double> y(x.layout());
  repartition.forward(x, moved_x);
  moved.apply(moved_x, moved_y);
  repartition.backward(moved_y, y);
  return whole(y);
}

TEST_CASE("Repartitioning leaves fewer ghosts, whole blocks and the same product", "[ranks]") {
  for (const int block_size : {1, 3}) {
    HostMatrix<> host = shuffled_upwind(24, block_size);
    const Layout layout = spread(host.size(), block_size);
    const auto A = on_device(host, layout, layout);
    const Repartition repartition(A, block_size);
    const auto moved = repartition.forward(A);
    CHECK(moved.entries() == A.entries());
    CHECK(5 * world().sum(moved.halo().ghost_count()) <= world().sum(A.halo().ghost_count()));
    CHECK(moved.local_rows() <= 1.05 * host.size() / world().size());

    const std::vector<double> x = random_vector(host.size());
    CHECK(relative_error(product(repartition, moved, on_device(x, layout)), host * x) < 1e-14);
    host.scale_row(7, 1000);
    repartition.forward(on_device(host, layout, layout), moved);
    CHECK(relative_error(product(repartition, moved, on_device(x, layout)), host * x) < 1e-14);

    std::vector<double> rows(host.size());
    std::iota(rows.begin(), rows.end(), 0);
    const Vector<double> origins(repartition.layout());
    repartition.forward(on_device(rows, layout), origins);
    const std::vector<double> origin = to_host(origins);
    int misplaced = origins.local_size() % block_size;
    for (int i = 0; i < origins.local_size(); ++i) {
      const auto first = static_cast<int>(origin[i - i % block_size]);
      if (first % block_size != 0 || origin[i] != first + i % block_size) ++misplaced;
    }
    CHECK(misplaced == 0);
  }
}

TEST_CASE("Repartitioning spreads matrices that one rank holds, down to tiny and edgeless ones", "[ranks]") {
  HostMatrix<> diagonal(40);
  for (int i = 0; i < 40; ++i) diagonal(i, i) = i + 1;
  for (const HostMatrix<>& host : {laplacian_2d(16), laplacian_1d(2), diagonal, HostMatrix<>(0)}) {
    const Layout layout = Layout::from_local_size(world(), world().rank() == world().size() - 1 ? host.size() : 0);
    const auto A = on_device(host, layout, layout);
    const Repartition repartition(A);
    CHECK(repartition.layout().local_size() <= 1.05 * host.size() / world().size() + 1);
    const std::vector<double> x = random_vector(host.size());
    CHECK(relative_error(product(repartition, repartition.forward(A), on_device(x, layout)), host * x) < 1e-14);
  }
}

TEST_CASE("Repartitioning refuses what does not fit", "[ranks]") {
  HostMatrix<> host = laplacian_1d(13);
  const auto A = on_device(host);
  CHECK_THROWS_WITH(Repartition(on_device(HostMatrix<>(4, 5))), ContainsSubstring("square"));
  CHECK_THROWS_WITH(Repartition(A, 2), ContainsSubstring("whole blocks"));
  const Repartition repartition(A);
  CHECK_THROWS_WITH(repartition.forward(A, A), ContainsSubstring("one that it returned"));
  CHECK_THROWS_AS(repartition.forward(Vector<double>(spread(12)), Vector<double>(repartition.layout())), Error);
  host(0, 5) = 1;
  CHECK_THROWS_WITH(repartition.forward(on_device(host)), ContainsSubstring("pattern of the matrix has changed"));
}

}  // namespace sparse_repartition_tests

#endif
