#pragma once

// cuSPARSE's ILU(0), as preconditioners. It has deprecated the factorisations without a successor.
#define DISABLE_CUSPARSE_DEPRECATED

#include <cusparse.h>

#include <memory>
#include <spargo/sparse/crs_matrix.hpp>
#include <spargo/sparse/whole_blocks.hpp>
#include <type_traits>
#include <vector>

namespace benchmark {

inline void check_cusparse(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) spargo::fail("cuSPARSE: {}", cusparseGetErrorString(status));
}

/// Owns descriptors, and buffers from the pool that Spargo's own ILU uses. Copies share them.
class CusparseResources {
 public:
  explicit CusparseResources(const spargo::Context<>& context) : context_(context.pooled()) {}

  /// A descriptor that `create(&it, arguments...)` makes.
  template <class T, class Destroy, class... Parameters, class... Arguments>
  T* make(cusparseStatus_t (*create)(T**, Parameters...), Destroy destroy, Arguments... arguments) {
    T* made = nullptr;
    check_cusparse(create(&made, arguments...));
    owned_.emplace_back(made, destroy);
    return made;
  }

  double* buffer(std::size_t bytes) { return buffers_.emplace_back(context_, "cusparse", bytes / 8 + 1).data(); }

  double* copy_of(const spargo::Array<double>& values) {
    copy(context_, values, buffers_.emplace_back(context_, "cusparse", values.size()));
    return buffers_.back().data();
  }

  /// Made once, as a program would, and so outside the fastest run's time.
  [[nodiscard]] cusparseHandle_t handle() const {
    static cusparseHandle_t shared = nullptr;
    if (shared == nullptr) check_cusparse(cusparseCreate(&shared));
    check_cusparse(cusparseSetStream(shared, context_.space().cuda_stream()));
    return shared;
  }

 private:
  spargo::Context<> context_;
  std::vector<spargo::Array<double>> buffers_;
  std::vector<std::shared_ptr<void>> owned_;
};

inline constexpr double cusparse_one = 1;
inline constexpr auto untransposed = CUSPARSE_OPERATION_NON_TRANSPOSE;
inline constexpr auto by_levels = CUSPARSE_SOLVE_POLICY_USE_LEVEL;

/// csrilu02, and SpSV for the solves.
class CusparseIlu {
 public:
  explicit CusparseIlu(const spargo::CrsMatrix<double>& A) : own_(A.context()), handle_(own_.handle()) {
    const int n = A.local_rows();
    const auto entries = static_cast<int>(A.entries());
    int* offsets = A.offsets().data();
    int* columns = A.indices().data();
    double* values = own_.copy_of(A.values());
    auto* general = own_.make(cusparseCreateMatDescr, cusparseDestroyMatDescr);
    auto* info = own_.make(cusparseCreateCsrilu02Info, cusparseDestroyCsrilu02Info);
    const auto call = [&](auto function, auto... rest) {
      check_cusparse(function(handle_, n, entries, general, values, offsets, columns, info, rest...));
    };
    int bytes = 0;
    call(cusparseDcsrilu02_bufferSize, &bytes);
    void* buffer = own_.buffer(bytes);
    call(cusparseDcsrilu02_analysis, by_levels, buffer);
    call(cusparseDcsrilu02, by_levels, buffer);

    for (auto& vector : vectors_)
      vector = own_.make(cusparseCreateDnVec, cusparseDestroyDnVec, n, own_.buffer(n * sizeof(double)), CUDA_R_64F);
    for (int t = 0; t < 2; ++t) {
      auto mode = t == 0 ? CUSPARSE_FILL_MODE_LOWER : CUSPARSE_FILL_MODE_UPPER;
      auto diagonal = t == 0 ? CUSPARSE_DIAG_TYPE_UNIT : CUSPARSE_DIAG_TYPE_NON_UNIT;
      triangles_[t] = own_.make(cusparseCreateCsr, cusparseDestroySpMat, n, n, entries, offsets, columns, values,
                                CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_64F);
      check_cusparse(cusparseSpMatSetAttribute(triangles_[t], CUSPARSE_SPMAT_FILL_MODE, &mode, sizeof(mode)));
      check_cusparse(cusparseSpMatSetAttribute(triangles_[t], CUSPARSE_SPMAT_DIAG_TYPE, &diagonal, sizeof(diagonal)));
      plans_[t] = own_.make(cusparseSpSV_createDescr, cusparseSpSV_destroyDescr);
      std::size_t plan_bytes = 0;
      on_triangle(t, cusparseSpSV_bufferSize, &plan_bytes);
      on_triangle(t, cusparseSpSV_analysis, own_.buffer(plan_bytes));
    }
  }

  void apply(const spargo::Vector<double>& r, const spargo::Vector<double>& z) const {
    check_cusparse(cusparseDnVecSetValues(vectors_[0], r.data()));
    check_cusparse(cusparseDnVecSetValues(vectors_[2], z.data()));
    for (int t = 0; t < 2; ++t) on_triangle(t, cusparseSpSV_solve);
  }

 private:
  template <class Function, class... Rest>
  void on_triangle(int t, Function function, Rest... rest) const {
    check_cusparse(function(handle_, untransposed, &cusparse_one, triangles_[t], vectors_[t], vectors_[t + 1],
                            CUDA_R_64F, CUSPARSE_SPSV_ALG_DEFAULT, plans_[t], rest...));
  }

  CusparseResources own_;
  cusparseHandle_t handle_;
  cusparseDnVecDescr_t vectors_[3] = {};
  cusparseSpMatDescr_t triangles_[2] = {};
  cusparseSpSVDescr_t plans_[2] = {};
};

/// A sorted matrix of whole blocks, in block compressed rows.
struct BlockRows {
  BlockRows(const spargo::CrsMatrix<double>& A, int block_size)
      : size(block_size), nodes(spargo::detail::sample_blocks<int, int>(A.pattern(), size)) {
    const std::vector<int> offsets = to_host(A.context(), A.offsets());
    const std::vector<double> by_rows = to_host(A.context(), A.values());
    std::vector<double> by_blocks(by_rows.size());
    for (int i = 0; i < A.local_rows(); ++i) {
      for (int k = 0; k < offsets[i + 1] - offsets[i]; ++k)
        by_blocks[offsets[i - i % size] + (k / size * size + i % size) * size + k % size] = by_rows[offsets[i] + k];
    }
    values = to_device(A.context(), "blocks", by_blocks);
  }

  int size;
  spargo::Pattern<> nodes;
  spargo::Array<double> values;
};

/// bsrilu02, and bsrsv2 for the solves.
class CusparseBlockIlu {
 public:
  explicit CusparseBlockIlu(const BlockRows& A)
      : A_(A),
        own_(A.nodes.context),
        handle_(own_.handle()),
        values_(own_.copy_of(A.values)),
        y_(own_.buffer(sizeof(double) * A.nodes.local_rows() * A.size)) {
    auto* general = own_.make(cusparseCreateMatDescr, cusparseDestroyMatDescr);
    auto* info = own_.make(cusparseCreateBsrilu02Info, cusparseDestroyBsrilu02Info);
    const auto call = [&](auto function, auto... rest) {
      check_cusparse(function(handle_, CUSPARSE_DIRECTION_ROW, A.nodes.local_rows(), blocks(), general, values_,
                              A.nodes.offsets.data(), A.nodes.indices.data(), A.size, info, rest...));
    };
    int bytes = 0;
    call(cusparseDbsrilu02_bufferSize, &bytes);
    void* buffer = own_.buffer(bytes);
    call(cusparseDbsrilu02_analysis, by_levels, buffer);
    call(cusparseDbsrilu02, by_levels, buffer);

    for (int t = 0; t < 2; ++t) {
      Triangle& T = triangles_[t];
      T.kind = own_.make(cusparseCreateMatDescr, cusparseDestroyMatDescr);
      check_cusparse(cusparseSetMatFillMode(T.kind, t == 0 ? CUSPARSE_FILL_MODE_LOWER : CUSPARSE_FILL_MODE_UPPER));
      check_cusparse(cusparseSetMatDiagType(T.kind, t == 0 ? CUSPARSE_DIAG_TYPE_UNIT : CUSPARSE_DIAG_TYPE_NON_UNIT));
      T.plan = own_.make(cusparseCreateBsrsv2Info, cusparseDestroyBsrsv2Info);
      const auto plan = [&](auto function, auto... rest) {
        check_cusparse(function(handle_, CUSPARSE_DIRECTION_ROW, untransposed, A.nodes.local_rows(), blocks(), T.kind,
                                values_, A.nodes.offsets.data(), A.nodes.indices.data(), A.size, T.plan, rest...));
      };
      plan(cusparseDbsrsv2_bufferSize, &bytes);
      T.buffer = own_.buffer(bytes);
      plan(cusparseDbsrsv2_analysis, by_levels, T.buffer);
    }
  }

  void apply(const spargo::Vector<double>& r, const spargo::Vector<double>& z) const {
    solve(triangles_[0], r.data(), y_);
    solve(triangles_[1], y_, z.data());
  }

 private:
  struct Triangle {
    cusparseMatDescr_t kind;
    bsrsv2Info_t plan;
    void* buffer;
  };

  [[nodiscard]] int blocks() const { return static_cast<int>(A_.nodes.entries()); }

  void solve(const Triangle& T, const double* b, double* x) const {
    check_cusparse(cusparseDbsrsv2_solve(handle_, CUSPARSE_DIRECTION_ROW, untransposed, A_.nodes.local_rows(), blocks(),
                                         &cusparse_one, T.kind, values_, A_.nodes.offsets.data(),
                                         A_.nodes.indices.data(), A_.size, T.plan, b, x, by_levels, T.buffer));
  }

  BlockRows A_;
  CusparseResources own_;
  cusparseHandle_t handle_;
  double* values_;
  double* y_;
  Triangle triangles_[2] = {};
};

}  // namespace benchmark
