// Times the public operations, each beside the time that a copy of its least bytes would take.

#include <CLI/CLI.hpp>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <optional>
#include <spargo/gallery/discretize.hpp>
#include <spargo/io/read.hpp>
#include <spargo/io/write.hpp>
#include <spargo/krylov/bicgstab.hpp>
#include <spargo/krylov/cg.hpp>
#include <spargo/krylov/gmres.hpp>
#include <spargo/mpi/mpi.hpp>
#include <spargo/multigrid/amg.hpp>
#include <spargo/precond/chebyshev.hpp>
#include <spargo/sparse/block_matrix.hpp>
#include <spargo/sparse/dirichlet.hpp>
#include <spargo/sparse/matrix_product.hpp>
#include <spargo/sparse/sliced_matrix.hpp>
#include <spargo/sparse/transpose.hpp>
#include <string>
#include <vector>

#include "timing.hpp"

namespace {

using namespace spargo;
using gallery::detail::Point;

/// Diffusion on 19 points, with a coefficient that jumps from node to node. No kernel was tuned on it.
template <int Unknowns>
struct NineteenPoints {
  static constexpr int unknowns = Unknowns;
  gallery::detail::Grid nodes;

  KOKKOS_FUNCTION static int squared_length(Point s) { return s[0] * s[0] + s[1] * s[1] + s[2] * s[2]; }
  KOKKOS_FUNCTION static bool couples(Point step) { return squared_length(step) < 3; }
  [[nodiscard]] KOKKOS_FUNCTION double coefficient(Point node) const { return 1 + 9 * uniform(7, nodes.number(node)); }

  [[nodiscard]] KOKKOS_FUNCTION gallery::detail::Stencil<Unknowns> row(Point node, int unknown) const {
    gallery::detail::Stencil<Unknowns> stencil;
    for (int k = 0; k < gallery::detail::steps; ++k) {
      const Point step = gallery::detail::nth_step(k);
      if (!couples(step) || squared_length(step) == 0) continue;
      const double weight = coefficient(node) * coefficient(node + step) / squared_length(step);
      for (int u = 0; u < Unknowns; ++u) {
        stencil(step, u) = u == unknown ? -weight : -weight / 4;
        stencil(Point{}, u) -= stencil(step, u);
      }
    }
    return stencil;
  }
};

template <class Scalar, int Unknowns = 1>
CrsMatrix<Scalar> make_matrix(int size, const Communicator& ranks) {
  const NineteenPoints<Unknowns> model{{{{size, size, size}}}};
  const CrsMatrix<double> exact = gallery::detail::discretize(model, ranks, Context<>()).A;
  const CrsMatrix<Scalar> A(exact.pattern());
  const double* from = exact.values().data();
  Scalar* to = A.values().data();
  for_each(
      A.context(), "convert", A.values().size(), KOKKOS_LAMBDA(std::int64_t k) { to[k] = Scalar(from[k]); });
  A.context().fence();
  return A;
}

template <class Scalar>
Vector<Scalar> random_vector(const Layout& layout, const Context<>& context, int seed = 0) {
  const Vector<Scalar> x(layout, context);
  fill_random(x, seed);
  return x;
}

/// Throws unless B multiplies as A does, so that no wrong matrix is timed.
template <class Scalar, class Other>
void require_equal(std::string_view who, const Other& B, const CrsMatrix<Scalar>& A) {
  const auto x = random_vector<Scalar>(A.row_layout(), A.context());
  const Vector<Scalar> y(A.row_layout(), A.context());
  const Vector<Scalar> expected(A.row_layout(), A.context());
  B.apply(x, y);
  A.apply(x, expected);
  axpy(-1, expected, y);
  const double error = norm(y) / norm(expected);
  if (std::isnan(error) || error > 100 * epsilon<Scalar>) fail("{} is wrong: its relative error is {:.1e}", who, error);
}

/// The sizes of a matrix's parts, and of one vector, on all ranks together.
struct Bytes {
  double vector;
  double values;
  double pattern;
  double matrix = values + pattern;

  template <class Scalar>
  explicit Bytes(const CrsMatrix<Scalar>& A)
      : vector(static_cast<double>(A.rows()) * sizeof(Scalar)),
        values(static_cast<double>(A.entries()) * sizeof(Scalar)),
        pattern(static_cast<double>(A.entries() + A.rows()) * sizeof(int)) {}
};

/// Times operations on all ranks at once, and prints a line for each.
struct Table {
  Communicator ranks;
  double bandwidth;
  std::string_view scalar{};
  GlobalIndex rows = 0;

  [[nodiscard]] Table with_rows(GlobalIndex count) const { return {ranks, bandwidth, scalar, count}; }

  /// `work` does the operation `repeats` times, and each must move `bytes`.
  void add(std::string_view operation, double bytes, const std::function<void()>& work, int repeats = 1) const {
    const double time = seconds(work) / repeats;
    if (ranks.rank() != 0) return;
    fmt::print("{:28}{:8}{:10}{:13.1f}{:11.3f}{:10.2f}\n", operation, scalar, rows, 1e6 * time, 1e-6 * bytes,
               time * bandwidth / bytes);
  }

  /// The fastest of a few short batches. All ranks see the same times, and so make the same number of calls.
  [[nodiscard]] double seconds(const std::function<void()>& work) const {
    const auto time_batch = [&](int calls) {
      Kokkos::fence();
      const Kokkos::Timer timer;
      for (int call = 0; call < calls; ++call) work();
      Kokkos::fence();
      return ranks.max(timer.seconds()) / calls;
    };
    double best = time_batch(1);
    const int batches = static_cast<int>(std::min(0.2 / best, 3.0));
    for (int batch = 0; batch < batches; ++batch)
      best = std::min(best, time_batch(static_cast<int>(std::clamp(0.002 / best, 1.0, 1000.0))));
    return best;
  }
};

template <class Scalar>
void time_vectors(const Table& table) {
  constexpr int columns = 8;
  const Context<> context;
  const Layout layout = Layout::even(table.ranks, table.rows);
  MultiVector<Scalar> V;
  for (int j = 0; j < columns; ++j) V.push_back(random_vector<Scalar>(layout, context, j));
  const Vector<Scalar> y(layout, context);
  const std::vector<DoubleOf<Scalar>> coefficients(columns, 0.5);
  const double vector = static_cast<double>(table.rows) * sizeof(Scalar);
  table.add("new Vector", vector, [&] { const Vector<Scalar> zeros(layout, context); });
  table.add("fill", vector, [&] { fill(y, 1); });
  table.add("copy", 2 * vector, [&] { copy(V[0], y); });
  table.add("scale", 2 * vector, [&] { scale(2.0, V[0], y); });
  table.add("axpy", 3 * vector, [&] { axpy(2, V[0], y); });
  table.add("combine", 3 * vector, [&] { combine(2, V[0], 3, V[1], y); });
  table.add("dot", 2 * vector, [&] { dot(V[0], y); });
  table.add("norm", vector, [&] { norm(y); });
  table.add("first_non_finite", vector, [&] { first_non_finite(y); });
  table.add("dots of 8", (columns + 1) * vector, [&] { dots(V, y); });
  table.add("add_combination of 8", (columns + 2) * vector, [&] { add_combination(1, V, coefficients, y); });
}

/// Each entry of a symmetric matrix gives half to itself and half to its mirror image, which another rank may own.
template <class Scalar>
void time_assembly(const Table& table, const CrsMatrix<Scalar>& A) {
  const Context<>& context = A.context();
  const Layout& layout = A.row_layout();
  const std::int64_t entries = A.pattern().entries();
  const Array<int> rows(context, "rows", 2 * entries);
  const Array<int> columns(context, "columns", 2 * entries);
  const Array<Scalar> values(context, "values", 2 * entries);
  const IndexMap map = A.halo().map();
  int* is = rows.data();
  int* js = columns.data();
  Scalar* vs = values.data();
  for_each_row(
      A, "triplets", KOKKOS_LAMBDA(int i, const Row<Scalar, int>& row) {
        for (int k = 0; k < row.length; ++k) {
          const std::int64_t at = row.start + k;
          is[at] = js[entries + at] = static_cast<int>(map.global(i));
          js[at] = is[entries + at] = static_cast<int>(map.global(row.column(k)));
          vs[at] = vs[entries + at] = row.values[k] * Scalar(0.5);
        }
      });
  const Bytes bytes(A);
  const double list = static_cast<double>(A.entries()) * sizeof(int);  // one index for each entry
  const auto global_columns = columns.slice(0, entries);
  table.add("wrap a matrix", bytes.pattern,
            [&] { const CrsMatrix<Scalar> wrapped(layout, layout, A.offsets(), global_columns, A.values(), context); });

  std::optional<CooAssembler<Scalar>> assembler;
  table.add("CooAssembler: indices", 6 * list + bytes.pattern,
            [&] { assembler.emplace(layout, layout, rows, columns, context); });
  const CrsMatrix<Scalar> B = assembler.value().assemble(values);
  table.add("CooAssembler: values", 2 * list + 3 * bytes.values, [&] { assembler.value().assemble(values, B); });
  require_equal("CooAssembler", B, A);

  const Vector<Scalar> b(layout, context);
  std::optional<VectorAssembler<Scalar>> loads;
  table.add("VectorAssembler: indices", 2 * list, [&] { loads.emplace(layout, global_columns, context); });
  table.add("VectorAssembler: values", list + bytes.values + bytes.vector,
            [&] { loads.value().assemble(A.values(), b); });

  const auto fixed = global_columns.slice(0, layout.local_size() / 10);  // the nodes near one face, with repeats
  table.add("apply_dirichlet", bytes.pattern, [&] { apply_dirichlet(B, b, fixed, values.slice(0, fixed.size())); });
}

template <class Storage, class Scalar>
void time_storage(const Table& table, const std::string& name, const CrsMatrix<Scalar>& A) {
  const Bytes bytes(A);
  const auto x = random_vector<Scalar>(A.row_layout(), A.context());
  const Vector<Scalar> y(A.row_layout(), A.context());
  Storage stored(A);
  const double own = table.ranks.sum(static_cast<double>(stored.local_bytes()));
  table.add(name + ": convert", bytes.matrix + own, [&] { const Storage fresh(A); });
  table.add(name + ": update", 2 * bytes.values, [&] { stored.update(A); });
  table.add(name + ": apply", own + 2 * bytes.vector, [&] { stored.apply(x, y); });
  require_equal(name, stored, A);
}

template <class Scalar>
void time_algebra(const Table& table, const CrsMatrix<Scalar>& A) {
  using Matrix = CrsMatrix<Scalar>;
  const Bytes bytes(A);
  table.add("summarize", bytes.matrix + bytes.vector, [&] { summarize(A); });

  std::optional<Transposer<Matrix>> transposer;
  table.add("Transposer: pattern", 2 * bytes.pattern, [&] { transposer.emplace(A); });
  const Matrix T = transposer.value().transpose(A);
  table.add("Transposer: values", bytes.pattern + 2 * bytes.values, [&] { transposer.value().transpose(A, T); });
  require_equal("Transposer", T, A);

  MatrixProduct<Matrix> product(A, T);
  const double all_three = 2 * bytes.matrix + Bytes(product.result()).matrix;
  table.add("MatrixProduct: first", all_three, [&] { multiply(A, T); });
  table.add("MatrixProduct: update", all_three, [&] { product.update(A, T); });
}

/// The mean of ten iterations without a preconditioner, each of which must move `bytes`.
template <class Solver, class Scalar>
void time_iteration(const Table& table, std::string_view name, double bytes, const CrsMatrix<Scalar>& A) {
  constexpr int iterations = 10;
  const auto b = random_vector<Scalar>(A.row_layout(), A.context());
  const Vector<Scalar> x(A.row_layout(), A.context());
  int last = 0;
  Solver solver(A, {.rtol = 0, .max_iterations = iterations, .monitor = [&](int count, double) { last = count; }});
  const auto run = [&] { solver.apply(b, x); };
  table.add(fmt::format("{}: iteration", name), bytes, run, iterations);
  if (last != iterations) fail("{} stopped after {} of {} iterations", name, last, iterations);
}

template <class Scalar>
void time_solvers(const Table& table, const CrsMatrix<Scalar>& A) {
  using Matrix = CrsMatrix<Scalar>;
  const Bytes bytes(A);
  const auto b = random_vector<Scalar>(A.row_layout(), A.context());
  const Vector<Scalar> x(A.row_layout(), A.context());
  const double product = bytes.matrix + 2 * bytes.vector;
  table.add("CrsMatrix: apply", product, [&] { A.apply(b, x); });

  const Jacobi<Scalar> jacobi(A);
  table.add("Jacobi: set-up", bytes.pattern + 2 * bytes.vector, [&] { const Jacobi<Scalar> fresh(A); });
  table.add("Jacobi: apply", 3 * bytes.vector, [&] { jacobi.apply(b, x); });

  // Ten products estimate the spectrum. Degree 3 takes two, each with the diagonal and b.
  const Chebyshev<Matrix> chebyshev(A, jacobi);
  table.add("Chebyshev: set-up", 10 * product, [&] { const Chebyshev<Matrix> fresh(A, jacobi); });
  table.add("Chebyshev: apply", 2 * (product + 2 * bytes.vector), [&] { chebyshev.apply(b, x); });

  // The short recurrences read and write x, r and p. GMRES reads its basis twice, which has 5.5 vectors on average.
  time_iteration<Cg<Matrix>>(table, "Cg", product + 6 * bytes.vector, A);
  time_iteration<Bicgstab<Matrix>>(table, "Bicgstab", 2 * product + 9 * bytes.vector, A);
  time_iteration<Gmres<Matrix>>(table, "Gmres", product + 13 * bytes.vector, A);
  time_iteration<Fgmres<Matrix>>(table, "Fgmres", product + 13 * bytes.vector, A);
}

void time_multigrid(const Table& table, const CrsMatrix<double>& A) {
  const Bytes bytes(A);
  const auto b = random_vector<double>(A.row_layout(), A.context());
  const Vector<double> x(A.row_layout(), A.context());
  Amg amg(A);
  // Set-up touches the operator of each level once. A cycle reads each twice, at 16 bits a value and 16 a column.
  const double complexity = operator_complexity(amg.levels());
  const double cycle = 2 * 4 * complexity * static_cast<double>(A.entries()) + 2 * bytes.vector;
  table.add("Amg: set-up", complexity * bytes.matrix, [&] { const Amg fresh(A); });
  table.add("Amg: update", complexity * bytes.matrix, [&] { amg.update(A); });
  table.add("Amg: apply", cycle, [&] { amg.apply(b, x); });
}

/// A new directory, which goes with all its files.
struct Scratch {
  std::string path = std::filesystem::temp_directory_path() / "spargo-XXXXXX";

  Scratch() {
    if (mkdtemp(path.data()) == nullptr) fail("{} cannot be made. Set TMPDIR to a writable directory", path);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

void time_files(const Table& table, const CrsMatrix<double>& A) {
  const Scratch scratch;
  for (const std::string ending : {".mtx", ".petsc"}) {
    const std::string path = scratch.path + "/A" + ending;
    write_matrix(path, A);
    const auto file = table.ranks.sum(table.ranks.rank() == 0 ? std::filesystem::file_size(path) : 0);
    const double bytes = Bytes(A).matrix + static_cast<double>(file);
    CrsMatrix<double> B;
    table.add("write_matrix " + ending, bytes, [&] { write_matrix(path, A); });
    table.add("read_matrix " + ending, bytes, [&] { B = read_matrix(path, table.ranks, A.context()); });
    require_equal("read_matrix", B, A);
  }
}

template <class Scalar>
void time_all(Table table, std::string_view scalar, int size) {
  const CrsMatrix<Scalar> A = make_matrix<Scalar>(size, table.ranks);
  table.scalar = scalar;
  table.rows = A.rows();
  time_vectors<Scalar>(table.with_rows(16 * A.rows()));  // about as large as the matrix, to leave the caches with it
  time_assembly(table, A);
  time_algebra(table, A);
  time_solvers(table, A);
  time_storage<SlicedMatrix<Scalar>>(table, "SlicedMatrix", A);
  const CrsMatrix<Scalar> blocks = make_matrix<Scalar, 3>(size / 2, table.ranks);
  time_storage<BlockMatrix<Scalar, 3>>(table.with_rows(blocks.rows()), "BlockMatrix", blocks);
  if constexpr (std::same_as<Scalar, double>) {
    time_multigrid(table, A);
    const CrsMatrix<double> saved = make_matrix<double>(std::min(size, 40), table.ranks);  // files are the host's work
    time_files(table.with_rows(saved.rows()), saved);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<int> sizes = {10, is_gpu<DefaultDevice> ? 128 : 56};
  bool is_distributed = false;
  CLI::App app("Times the public operations on a 19-point operator with varying coefficients.");
  app.add_option("sizes", sizes, "The nodes along each side of the cube")->check(CLI::Range(6, 320));
  app.add_flag("--mpi", is_distributed, "Share the rows among the ranks");
  CLI11_PARSE(app, argc, argv);

#ifdef SPARGO_HAS_MPI
  const auto environment = is_distributed ? std::make_unique<mpi::Environment>(argc, argv) : nullptr;
  const Communicator ranks = is_distributed ? mpi::communicator(MPI_COMM_WORLD) : Communicator();
#else
  if (is_distributed) fail("this build has no MPI");
  const Communicator ranks;
#endif
  const Kokkos::ScopeGuard kokkos;
  const Table table{ranks, ranks.sum(benchmark::copy_bandwidth(Context<>()))};
  if (ranks.rank() == 0) {
    fmt::print("x_floor is the time over that of copying least_mb. What stays in a cache can fall below 1.\n");
    fmt::print("{:28}{:8}{:>10}{:>13}{:>11}{:>10}\n", "operation", "scalar", "rows", "time_us", "least_mb", "x_floor");
  }
  for (const int size : sizes) {
    time_all<float>(table, "float", size);
    time_all<double>(table, "double", size);
    time_all<Kokkos::complex<double>>(table, "complex", size);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
