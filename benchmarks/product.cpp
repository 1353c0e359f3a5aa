// Times y = A x in each storage format, beside Kokkos Kernels and cuSPARSE.

#include <CLI/CLI.hpp>
#include <KokkosSparse_spmv.hpp>
#include <map>
#include <spargo/gallery/gallery.hpp>
#include <spargo/sparse/block_matrix.hpp>
#include <spargo/sparse/kokkos_kernels.hpp>
#include <string>
#include <vector>

#include "timing.hpp"

#ifdef SPARGO_HAS_CUSPARSE
#include <cusparse.h>
#endif

namespace {

using spargo::Array;
using spargo::Context;
using spargo::gallery::Problem;
using Matrix = spargo::CrsMatrix<double>;
using Vector = spargo::Vector<double>;

/// size^3 rows whose lengths follow a power law from 2 to 4096, with random columns near the diagonal.
Problem<> uneven(int size, const Context<>& context) {
  const spargo::Layout rows(std::int64_t{size} * size * size);
  const int n = rows.local_size();
  const Array<int> offsets(context, "offsets", n + 1);
  int* offset = offsets.data();
  spargo::for_each(
      context, "lengths", n,
      KOKKOS_LAMBDA(int i) { offset[i] = static_cast<int>(2 / Kokkos::max(spargo::uniform(1, i), 2.0 / 4096)); });
  const std::int64_t entries = lengths_to_offsets(context, offsets).total;
  const Array<int> columns(context, "columns", entries);
  const Array<double> values(context, "values", entries);
  const Vector b(rows, context);
  int* column = columns.data();
  double* value = values.data();
  double* bs = b.data();
  spargo::for_each(
      context, "rows", n, KOKKOS_LAMBDA(int i) {
        const int band = Kokkos::min(n, 1 << 15);
        const int first = Kokkos::clamp(i - band / 2, 0, n - band);
        const int gap = band / (offset[i + 1] - offset[i]);
        for (int k = offset[i]; k < offset[i + 1]; ++k) {
          column[k] = first + (k - offset[i]) * gap + static_cast<int>(gap * spargo::uniform(2, k));
          value[k] = spargo::uniform(3, k);
        }
        bs[i] = spargo::uniform(4, i);
      });
  return {Matrix(rows, rows, offsets, columns, values, context), b};
}

/// Checks and times the products with one matrix. The first product is the reference for the others.
class Comparison {
 public:
  Comparison(const Vector& x, double bandwidth) : y_(x.layout(), x.context()), bandwidth_(bandwidth) {}

  /// Where the products go.
  [[nodiscard]] const Vector& y() const { return y_; }

  template <class Product>
  void add(std::string_view format, std::int64_t matrix_bytes, const Product& product) {
    fill(y_, 0);
    product();
    if (expected_.size() == 0) {
      expected_ = Vector(y_.layout(), y_.context());
      copy(y_, expected_);
    }
    benchmark::require_agreement(format, y_, expected_);
    const double time = benchmark::seconds(y_.context(), product);
    const auto bytes = static_cast<double>(matrix_bytes + 2 * sizeof(double) * y_.size());
    fmt::print("  {:<20}{:>10.4f} ms{:>10.1f} MB{:>7.0f}%\n", format, 1e3 * time, 1e-6 * bytes,
               100 * bytes / time / bandwidth_);
  }

 private:
  Vector y_;
  Vector expected_;
  double bandwidth_;
};

std::int64_t crs_bytes(const Matrix& A) {
  return (sizeof(double) + sizeof(int)) * A.entries() + sizeof(int) * A.offsets().size();
}

void add_kokkos_kernels(Comparison& comparison, const Matrix& A, const Vector& x) {
  using View = Kokkos::View<double*, spargo::DefaultDevice>;
  using KernelsMatrix = decltype(to_kokkos_kernels(A));
  const KernelsMatrix kernels = to_kokkos_kernels(A);
  const View from = x.view();
  const View to = comparison.y().view();
  // Its own kernel: by default it would call cuSPARSE, which has a line of its own.
  KokkosSparse::SPMVHandle<spargo::DefaultDevice, KernelsMatrix, View, View> handle(KokkosSparse::SPMV_NATIVE);
  comparison.add("Kokkos Kernels", crs_bytes(A),
                 [&] { KokkosSparse::spmv(A.context().space(), &handle, "N", 1.0, kernels, from, 0.0, to); });
}

#ifdef SPARGO_HAS_CUSPARSE

void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) spargo::fail("cuSPARSE: {}", cusparseGetErrorString(status));
}

/// Times `matrix` and destroys it.
void add_cusparse(Comparison& comparison, std::string_view format, std::int64_t bytes, cusparseSpMatDescr_t matrix,
                  cusparseSpMVAlg_t algorithm, const Vector& x) {
  cusparseHandle_t handle = nullptr;
  cusparseDnVecDescr_t from = nullptr;
  cusparseDnVecDescr_t to = nullptr;
  check(cusparseCreate(&handle));
  check(cusparseSetStream(handle, x.context().space().cuda_stream()));
  check(cusparseCreateDnVec(&from, x.size(), x.data(), CUDA_R_64F));
  check(cusparseCreateDnVec(&to, x.size(), comparison.y().data(), CUDA_R_64F));
  const double one = 1;
  const double zero = 0;
  const auto call = [&](auto function, auto last) {
    check(
        function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, from, &zero, to, CUDA_R_64F, algorithm, last));
  };
  std::size_t buffer_bytes = 0;
  call(cusparseSpMV_bufferSize, &buffer_bytes);
  const Array<std::byte> buffer(x.context(), "buffer", static_cast<std::int64_t>(buffer_bytes));
  if (algorithm == CUSPARSE_SPMV_CSR_ALG1) call(cusparseSpMV_preprocess, buffer.data());
  comparison.add(format, bytes, [&] { call(cusparseSpMV, buffer.data()); });
  check(cusparseDestroyDnVec(from));
  check(cusparseDestroyDnVec(to));
  check(cusparseDestroySpMat(matrix));
  check(cusparseDestroy(handle));
}

void add_cusparse_csr(Comparison& comparison, const Matrix& A, const Vector& x) {
  cusparseSpMatDescr_t matrix = nullptr;
  check(cusparseCreateCsr(&matrix, A.rows(), A.columns(), A.entries(), A.offsets().data(), A.indices().data(),
                          A.values().data(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO,
                          CUDA_R_64F));
  add_cusparse(comparison, "cuSPARSE CSR", crs_bytes(A), matrix, CUSPARSE_SPMV_CSR_ALG1, x);
}

/// cuSPARSE stores each slice by columns and marks its padding with the column -1.
void add_cusparse_sell(Comparison& comparison, const Matrix& A, const Vector& x, int height) {
  const Context<>& context = A.context();
  const int n = A.local_rows();
  const auto rows = rows_of(A);
  const Array<int> starts(context, "starts", spargo::divide_up(n, height) + 1);
  int* start = starts.data();
  spargo::for_each(
      context, "widths", starts.size() - 1, KOKKOS_LAMBDA(int slice) {
        int width = 0;
        for (int i = slice * height; i < Kokkos::min(n, (slice + 1) * height); ++i) {
          width = Kokkos::max(width, rows[i].length);
        }
        start[slice] = width * height;
      });
  const std::int64_t padded = lengths_to_offsets(context, starts).total;
  const auto columns = spargo::filled(context, "columns", padded, -1);
  const auto values = spargo::filled(context, "values", padded, 0.0);
  int* column = columns.data();
  double* value = values.data();
  spargo::for_each(
      context, "slices", n, KOKKOS_LAMBDA(int i) {
        for (int k = 0; k < rows[i].length; ++k) {
          const int at = start[i / height] + k * height + i % height;
          column[at] = rows[i].column(k);
          value[at] = rows[i].values[k];
        }
      });
  cusparseSpMatDescr_t matrix = nullptr;
  check(cusparseCreateSlicedEll(&matrix, n, n, A.entries(), padded, height, start, column, value, CUSPARSE_INDEX_32I,
                                CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F));
  add_cusparse(comparison, fmt::format("cuSPARSE SELL {}", height), (sizeof(double) + sizeof(int)) * padded, matrix,
               CUSPARSE_SPMV_SELL_ALG1, x);
}

#endif

void compare(const Problem<>& problem, double bandwidth) {
  const Matrix& A = problem.A;
  const Vector& x = problem.b;
  Comparison comparison(x, bandwidth);
  add_kokkos_kernels(comparison, A, x);
#ifdef SPARGO_HAS_CUSPARSE
  add_cusparse_csr(comparison, A, x);
  for (const int height : {32, 128}) add_cusparse_sell(comparison, A, x, height);
#endif
  comparison.add("CrsMatrix", crs_bytes(A), [&] { A.apply(x, comparison.y()); });
  const spargo::SlicedMatrix<double> sliced(A);
  comparison.add("SlicedMatrix", sliced.local_bytes(), [&] { sliced.apply(x, comparison.y()); });
  if (problem.block_size != 3) return;
  const spargo::BlockMatrix<double, 3> blocks(A);
  comparison.add("BlockMatrix", blocks.local_bytes(), [&] { blocks.apply(x, comparison.y()); });
}

int default_size(const std::string& name) {
  const std::map<std::string, std::pair<int, int>> on_cpu_and_gpu = {
      {"poisson", {100, 256}},  {"reservoir", {64, 100}},   {"tets", {80, 160}},  {"elasticity", {40, 80}},
      {"icesheet", {160, 400}}, {"convection", {100, 160}}, {"uneven", {64, 100}}};
  const auto [on_cpu, on_gpu] = on_cpu_and_gpu.at(name);
  return spargo::is_gpu<spargo::DefaultDevice> ? on_gpu : on_cpu;
}

}  // namespace

int main(int argc, char** argv) try {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  std::vector<std::string> problems(spargo::gallery::names.begin(), spargo::gallery::names.end());
  problems.emplace_back("uneven");
  int size = 0;
  CLI::App app("Times y = A x in double precision with 32-bit indices.");
  app.add_option("problems", problems, "The matrices; by default all")->check(CLI::IsMember(std::vector(problems)));
  app.add_option("--size", size, "Their size; by default one that suits the device")->check(CLI::Range(2, 1 << 20));
  CLI11_PARSE(app, argc, argv);

  const double bandwidth = benchmark::copy_bandwidth(Context<>());
  fmt::print("Each line: the time, the bytes of the format plus x and y, and their rate as a share of the copy's.\n");
  for (const std::string& name : problems) {
    const Context<> context;
    const int n = size > 0 ? size : default_size(name);
    const Problem<> problem = name == "uneven" ? uneven(n, context) : spargo::gallery::make(name, n, {}, context);
    fmt::print("\n{} {}: {} rows, {} entries\n", name, n, problem.A.rows(), problem.A.entries());
    compare(problem, bandwidth);
  }
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
