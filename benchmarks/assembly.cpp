// Times both phases of CooAssembler on finite-element meshes.

#include <CLI/CLI.hpp>
#include <spargo/gallery/tetrahedra.hpp>
#include <spargo/sparse/coo_assembler.hpp>
#include <string>
#include <vector>

#include "timing.hpp"

namespace {

using spargo::Array;
using spargo::Context;
using Vector = spargo::Vector<double>;
namespace mesh = spargo::gallery::detail;

struct Triplets {
  spargo::Layout nodes;
  Array<int> rows;
  Array<int> columns;
  Array<double> values;
};

/// The element matrices, one after the other, of size^3 nodes whose cells are hexahedra or six tetrahedra.
Triplets element_matrices(int size, bool is_tetrahedral, const Context<>& context) {
  const mesh::Grid nodes{{{size, size, size}}};
  const mesh::Grid cells{{{size - 1, size - 1, size - 1}}};
  const int vertices = is_tetrahedral ? 4 : 8;
  const int per_cell = is_tetrahedral ? 6 : 1;
  const std::int64_t count = cells.size() * per_cell * vertices * vertices;
  spargo::require_offsets_hold<int>(count);
  const Triplets triplets{
      nodes.size(), {context, "rows", count}, {context, "columns", count}, {context, "values", count}};
  int* row = triplets.rows.data();
  int* column = triplets.columns.data();
  double* value = triplets.values.data();
  spargo::for_each(
      context, "triplets", static_cast<int>(count), KOKKOS_LAMBDA(int k) {
        const int element = k / (vertices * vertices);
        const auto node = [&](int vertex) {
          const int corner = is_tetrahedral ? mesh::kuhn_corner(element % per_cell, vertex) : vertex;
          return static_cast<int>(nodes.number(cells.point(element / per_cell) + mesh::corner(corner)));
        };
        row[k] = node(k / vertices % vertices);
        column[k] = node(k % vertices);
        value[k] = spargo::uniform(1, k);
      });
  return triplets;
}

/// Compares a product with A to one taken straight from the triplets.
void check(const spargo::CrsMatrix<double>& A, const Triplets& triplets) {
  const Vector x(triplets.nodes, A.context());
  const Vector found(triplets.nodes, A.context());
  const Vector expected(triplets.nodes, A.context());
  const int* row = triplets.rows.data();
  const int* column = triplets.columns.data();
  const double* value = triplets.values.data();
  double* xs = x.data();
  double* sums = expected.data();
  spargo::for_each(
      A.context(), "x", x.local_size(), KOKKOS_LAMBDA(int i) { xs[i] = spargo::uniform(2, i); });
  Kokkos::parallel_for(
      "scatter", Kokkos::RangePolicy<>(A.context().space(), 0, triplets.values.size()),
      KOKKOS_LAMBDA(std::int64_t k) { Kokkos::atomic_add(sums + row[k], value[k] * xs[column[k]]); });
  A.apply(x, found);
  benchmark::require_agreement("the assembled matrix", found, expected);
}

void time_phases(const Triplets& triplets, const Context<>& context, double bandwidth) {
  const auto plan = [&] {
    return spargo::CooAssembler<double>(triplets.nodes, triplets.nodes, triplets.rows, triplets.columns, context);
  };
  const auto assembler = plan();
  const auto A = assembler.assemble(triplets.values);
  check(A, triplets);

  const std::int64_t inputs = triplets.values.size();
  const auto report = [&](std::string_view phase, double time, std::int64_t bytes) {
    fmt::print("  {:<10}{:>10.3f} ms{:>10.1f} MB{:>7.1f}%\n", phase, 1e3 * time, 1e-6 * bytes,
               100 * bytes / time / bandwidth);
  };
  fmt::print("{} rows, {} triplets, {} entries\n", A.rows(), inputs, A.entries());
  report("symbolic", benchmark::seconds(context, plan), sizeof(int) * (3 * inputs + 2 * A.entries() + A.rows()));
  report("numeric", benchmark::seconds(context, [&] { assembler.assemble(triplets.values, A); }),
         (sizeof(double) + sizeof(int)) * (inputs + A.entries()));
}

}  // namespace

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  std::vector<std::string> meshes = {"hexahedra", "tetrahedra"};
  int size = spargo::is_gpu<spargo::DefaultDevice> ? 128 : 56;
  CLI::App app("Times assembly in double precision with 32-bit indices.");
  app.add_option("meshes", meshes, "The meshes; by default both")->check(CLI::IsMember(std::vector(meshes)));
  app.add_option("--size", size, "The nodes along each edge")->check(CLI::Range(2, 1000))->capture_default_str();
  CLI11_PARSE(app, argc, argv);

  const double bandwidth = benchmark::copy_bandwidth(Context<>());
  fmt::print(
      "Each line: the time, the bytes counted, and their rate as a share of the copy's. Counted once each are\n"
      "  symbolic: a triplet's row, column and plan index; an entry's column and plan offset; a row's offset\n"
      "  numeric:  a triplet's value and plan index; an entry's value and plan offset\n");
  for (const std::string& name : meshes) {
    const Context<> context;
    fmt::print("\n{} {}: ", name, size);
    time_phases(element_matrices(size, name == "tetrahedra", context), context, bandwidth);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
