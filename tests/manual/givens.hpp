#pragma once

// What the code of the manual takes as given. The blocks of docs/some-page.md are compiled in `manual::some_page`.
// Nothing is linked, so nothing here needs a definition.

#include <fstream>
#include <future>
#include <iostream>
#include <span>
#include <spargo/spargo.hpp>
#include <vector>

extern template spargo::Registry<spargo::CrsMatrix<double>> spargo::standard_methods();  // spargo-solve compiles it

namespace manual {

using Matrix = spargo::CrsMatrix<double>;
using Values = Kokkos::View<double*>;
using Integers = Kokkos::View<int*>;
using GlobalIndices = Kokkos::View<spargo::GlobalIndex*>;

extern int argc, n, block_size;
extern char** argv;
extern Matrix A;
extern spargo::Vector<double> b, x, y, r, z, coordinates;
extern spargo::CooAssembler<double> assembler;
extern Values values, new_values;
extern spargo::Context<> context;
extern spargo::Communicator communicator, world;
extern spargo::Layout layout;

namespace assembly {
using namespace spargo;
extern int rows, columns, entries;
extern double alpha, beta;
extern double *pointer, *value_data;
extern const int *offset_data, *index_data;
extern Integers offsets, indices, triplet_rows, triplet_columns, load_rows, fixed_rows;
extern Values view, load_values, fixed_values;
extern Matrix P;
extern KokkosSparse::CrsMatrix<double, int, DefaultDevice> kernels_matrix;
}  // namespace assembly

namespace autodiff {
extern Integers ends, boundary_rows;
extern Values boundary_values;
extern spargo::Vector<double> f;
extern std::vector<double> points, rho;
extern std::vector<spargo::GlobalIndex> corners;
}  // namespace autodiff

namespace custom_multigrid {
extern int nx, ny, nz;
extern spargo::StructuredGrid<> grid;
extern spargo::MatrixFree<float> A3;
extern spargo::Vector<float> diagonal3;
extern Matrix A1;
void prolong(const spargo::Vector<float>& from, const spargo::Vector<float>& to);
void restrict_to(const spargo::Vector<float>& from, const spargo::Vector<float>& to);
Matrix discretize(const spargo::StructuredGrid<>& on);
}  // namespace custom_multigrid

namespace domains {
extern Integers local_rows;
}

namespace gpus {
extern Matrix B;
extern spargo::Vector<double> c;
extern std::vector<double> host_values;
extern double* device_pointer;
}  // namespace gpus

namespace krylov {
extern std::vector<double> values;
void my_stencil(const Values& in, const Values& out);
}  // namespace krylov

namespace many_systems {
extern int systems, entries;
extern Kokkos::View<double**, Kokkos::LayoutLeft> b_view, x_view;
extern spargo::MultiVector<double> X, Y;
}  // namespace many_systems

namespace mpi {
extern int my_rows;
extern GlobalIndices rows, columns;
extern Values rhs_view;
extern std::vector<spargo::GlobalIndex> needed;
extern spargo::Array<double> u;
void read_my_part_of_the_mesh();
}  // namespace mpi

namespace nonlinear {
struct Problem;
extern Problem problem;
inline constexpr auto make_solver = [](const Matrix& J) { return spargo::Solver(J); };
void picard_step(const spargo::Vector<double>& from, const spargo::Vector<double>& to);
double energy(const spargo::Vector<double>& at, const spargo::Vector<double>& gradient);
}  // namespace nonlinear

namespace options {
struct SweepOptions;
struct Sweep {
  Sweep(const Matrix& matrix, const SweepOptions& settings);
  void apply(const spargo::Vector<double>& in, const spargo::Vector<double>& out) const;
};
extern spargo::OptionList options;
void print_step(int iteration, double relative_residual);
}  // namespace options

namespace profile {
struct Relax {
  KOKKOS_FUNCTION void operator()(int /*row*/) const {}
};
extern Relax kernel;
}  // namespace profile

namespace thin_meshes {
extern GlobalIndices column_view;
extern Integers layer_view, is_anchored;
extern spargo::ColumnMap<> columns;
}  // namespace thin_meshes

}  // namespace manual
