#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <spargo/autodiff/element_assembler.hpp>
#include <support/allocations.hpp>
#include <support/world.hpp>
#include <vector>

namespace autodiff_element_assembler_tests {

/// A flux through a face of a periodic line of cells, from two cells on each side.
struct FaceFlux {
  static constexpr int inputs = 4;
  static constexpr int outputs = 2;
  static constexpr int directions = 3;  // so that the second lane is partly idle
  double speed = 1;

  template <class T>
  KOKKOS_FUNCTION void operator()(int face, const T* u, T* r) const {
    const T flux = speed * u[1] * spargo::exp(u[2] - u[0]) + spargo::smooth_max(u[3], u[1], 0.5) / (1 + face % 3);
    r[0] += flux;
    r[1] -= flux;
  }
};

/// A reaction whose rate is computed once.
struct CellReaction {
  static constexpr int inputs = 1;
  static constexpr int outputs = 1;
  struct Rate {
    double value;
  };
  double scale = 1;

  [[nodiscard]] KOKKOS_FUNCTION Rate prepare(int cell) const { return {scale * (2 + cell % 2)}; }

  template <class T>
  KOKKOS_FUNCTION void operator()(const Rate& rate, const T* u, T* r) const {
    r[0] = rate.value * u[0] * u[0] * u[0];
  }
};

using Catch::Matchers::ContainsSubstring;
using spargo::GlobalIndex;
using Values = std::vector<double>;

/// Cells and faces on a ring. The last rank has all the faces but no cells, unless it is alone.
struct RingOfCells {
  static constexpr int size = 23;
  spargo::Context<> context;
  spargo::Layout layout = spargo::Layout::from_local_size(test::world(), own_cells());
  std::vector<GlobalIndex> fixed;
  Values held;
  spargo::Elements<FaceFlux> faces{{}, face_list({-1, 0, 1, 2}), face_list({0, 1}), context};
  spargo::Elements<CellReaction> cells{{}, cell_list(), context};

  static int own_cells() {
    const int owners = std::max(1, test::world().size() - 1);
    const int rank = test::world().rank();
    return rank < owners ? size * (rank + 1) / owners - size * rank / owners : 0;
  }
  /// Cell 5 is missing from the stencil of face 6, and face 9 adds nothing to cell 10.
  static int neighbour(int face, int step) {
    return (face == 6 && step == -1) || (face == 9 && step == 1) ? -1 : (face + step + size) % size;
  }
  [[nodiscard]] spargo::Array<int> face_list(const std::vector<int>& steps) const {
    std::vector<int> list;
    for (int face = 0; face < size && test::world().rank() == test::world().size() - 1; ++face) {
      for (const int step : steps) list.push_back(neighbour(face, step));
    }
    return to_device(context, "faces", list);
  }
  [[nodiscard]] spargo::Array<GlobalIndex> cell_list() const {
    std::vector<GlobalIndex> list(layout.local_size());
    std::iota(list.begin(), list.end(), layout.first());
    return to_device(context, "cells", list);
  }

  /// The whole residual, by plain loops on the host.
  [[nodiscard]] Values residual(const Values& x) const {
    Values u = x;
    Values f(size);
    for (std::size_t k = 0; k < fixed.size(); ++k) u[fixed[k]] = held[k];
    for (int i = 0; i < size; ++i) {
      const auto at = [&](int step) { return neighbour(i, step) < 0 ? 0 : u[neighbour(i, step)]; };
      const double larger = (at(2) + at(0) + std::hypot(at(2) - at(0), 0.5)) / 2;
      const double flux = faces.kernel().speed * at(0) * std::exp(at(1) - at(-1)) + larger / (1 + i % 3);
      const auto local = i - layout.start(layout.owner(i));
      f[i] += flux + cells.kernel().scale * static_cast<double>(2 + local % 2) * std::pow(u[i], 3);
      if (neighbour(i, 1) >= 0) f[neighbour(i, 1)] -= flux;
    }
    for (std::size_t k = 0; k < fixed.size(); ++k) f[fixed[k]] = 4 * (x[fixed[k]] - held[k]);
    return f;
  }

  /// Column j of the Jacobian, by central differences.
  [[nodiscard]] Values column(Values x, int j) const {
    x[j] += 1e-5;
    Values difference = residual(x);
    x[j] -= 2e-5;
    const Values below = residual(x);
    for (int i = 0; i < size; ++i) difference[i] = (difference[i] - below[i]) / 2e-5;
    return difference;
  }

  [[nodiscard]] spargo::Vector<double> share(const Values& whole) const {
    const auto first = whole.begin() + layout.first();
    return {layout, to_device(context, "x", Values(first, first + layout.local_size())), context};
  }
  [[nodiscard]] double distance(const spargo::Vector<double>& found, const Values& expected) const {
    const spargo::Vector<double> difference = share(expected);
    axpy(-1, found, difference);
    return norm(difference);
  }
  static Values wave(double phase) {
    Values x(size);
    for (int i = 0; i < size; ++i) x[i] = std::sin(i + phase);
    return x;
  }
};

void check_against_differences(const RingOfCells& ring, const spargo::ElementAssembler<>& assembler, double phase) {
  const Values x = RingOfCells::wave(phase);
  const spargo::Vector<double> y = ring.share(x);
  assembler.residual(y, y);
  CHECK(ring.distance(y, ring.residual(x)) < 1e-13);

  const auto& J = assembler.jacobian(ring.share(x));
  const auto matrix_free = assembler.linearized(ring.share(x));
  for (int j = 0; j < RingOfCells::size; ++j) {
    Values unit(RingOfCells::size);
    unit[j] = 1;
    J.apply(ring.share(unit), y);
    CHECK(ring.distance(y, ring.column(x, j)) < 1e-8);
    matrix_free.apply(ring.share(unit), y);
    CHECK(ring.distance(y, ring.column(x, j)) < 1e-8);
  }
}

TEST_CASE("An element assembler's Jacobians match finite differences, in batches of any size", "[ranks]") {
  for (const int batch_values : {1, 40, 100000}) {
    RingOfCells ring;
    const spargo::ElementAssembler<> assembler(ring.layout, {ring.faces, ring.cells}, {.batch_values = batch_values});
    check_against_differences(ring, assembler, 0);

    ring.faces.kernel().speed = -2;
    ring.cells.kernel().scale = 3;
    ring.cells.prepare();
    check_against_differences(ring, assembler, 1);

    // Every rank names all the conditions, and the second set replaces the first.
    for (const GlobalIndex row : {11, 4}) {
      ring.fixed = {0, row, 22};
      ring.held = {0.5, -1, 2};
      assembler.fix(to_device(ring.context, "rows", ring.fixed), to_device(ring.context, "values", ring.held), 4);
      check_against_differences(ring, assembler, 2);
    }
    Values x = RingOfCells::wave(0);
    const spargo::Vector<double> imposed = ring.share(x);
    assembler.impose(imposed);
    x[0] = 0.5, x[4] = -1, x[22] = 2;
    CHECK(ring.distance(imposed, x) == 0);
  }
}

TEST_CASE("An element assembler repeats bit for bit and allocates only at first", "[ranks]") {
  const RingOfCells ring;
  const spargo::ElementAssembler<> assembler(ring.layout, {ring.faces, ring.cells}, {.batch_values = 40});
  const spargo::Vector<double> x = ring.share(RingOfCells::wave(0));
  const spargo::Vector<double> f(ring.layout, ring.context);
  const auto evaluate = [&] {
    assembler.jacobian(x);
    assembler.residual(x, f);
    assembler.linearized(x).apply(x, f);
  };
  const Values first = to_host(ring.context, assembler.jacobian(x).values());
  evaluate();
  CHECK(test::allocations_during(evaluate) == 0);
  CHECK(to_host(ring.context, assembler.jacobian(x).values()) == first);
}

TEST_CASE("An element assembler computes a prepared stage once", "[ranks]") {
  const RingOfCells ring;
  const spargo::ElementAssembler<> assembler(ring.layout, {ring.faces, ring.cells});
  const Values x = RingOfCells::wave(0);
  const Values expected = ring.residual(x);
  ring.cells.kernel().scale = 7;  // which only `prepare` reads
  const spargo::Vector<double> f(ring.layout, ring.context);
  assembler.residual(ring.share(x), f);
  CHECK(ring.distance(f, expected) < 1e-13);
}

TEST_CASE(
    "An element assembler stores the diagonal of rows that no element touches, in float and with 64-bit offsets") {
  const spargo::Context<> context;
  const spargo::Elements<CellReaction, float> cells({}, to_device(context, "cells", std::vector{1}), context);
  const spargo::ElementAssembler<float, spargo::DefaultDevice, std::int64_t> assembler(3, {cells});
  const spargo::Vector<float> x(3, context);
  fill(x, 1);
  fill(context, assembler.jacobian(x).values(), 9);  // as a shift of the diagonal would
  CHECK(to_host(context, assembler.jacobian(x).values()) == std::vector<float>{0, 6, 0});
}

TEST_CASE("An element assembler refuses misuse on every rank", "[ranks]") {
  using Assembler = spargo::ElementAssembler<>;
  const RingOfCells ring;
  const auto on_rank_zero = [&](const std::vector<int>& list) {
    return to_device(ring.context, "list", test::world().rank() == 0 ? list : std::vector<int>());
  };
  const spargo::Elements ragged(FaceFlux{}, on_rank_zero({0, 1, 2, 3, 4}), on_rank_zero({1, 2}), ring.context);
  CHECK_THROWS_WITH(Assembler(ring.layout, {ragged}), ContainsSubstring("5 inputs and 2 outputs"));
  const spargo::Elements stray(FaceFlux{}, on_rank_zero({0, 1, 2, 23}), on_rank_zero({1, 2}), ring.context);
  CHECK_THROWS_WITH(Assembler(ring.layout, {stray}), ContainsSubstring("input 23"));
  CHECK_THROWS_WITH(Assembler(ring.layout, {ring.cells}, {.batch_values = 0}), ContainsSubstring("batch_values"));

  const Assembler assembler(ring.layout, {ring.cells});
  CHECK_THROWS_WITH(assembler.jacobian(spargo::Vector<double>(5)), ContainsSubstring("5 rows"));
  CHECK_THROWS_WITH(assembler.fix(on_rank_zero({40})), ContainsSubstring("row 40"));
}

}  // namespace autodiff_element_assembler_tests
