#pragma once

#define DISABLE_CUSOLVER_DEPRECATED
#include <cusolverRf.h>

#include <algorithm>
#include <memory>
#include <spargo/direct/elimination_tree.hpp>
#include <vector>

namespace benchmark {

/// cuSOLVER's refactorisation, for a matrix with a symmetric pattern and sorted rows that needs no exchange of rows.
class CusolverRefactor {
  using Lists = spargo::detail::HostLists;

 public:
  /// `parent` is the elimination tree of A.
  CusolverRefactor(const spargo::CrsMatrix<double>& A, const std::vector<int>& parent, cusolverRfFactorization_t factor,
                   cusolverRfTriangularSolve_t solve)
      : n_(A.local_rows()), work_(A.row_layout(), A.context()) {
    cusolverRfHandle_t handle = nullptr;
    check(cusolverRfCreate(&handle));
    handle_.reset(handle);
    auto [pattern, values] = spargo::detail::host_crs(A);
    Lists L = lower_pattern(pattern, parent);
    Lists U = spargo::detail::collect_lists(n_, [&](auto add) {
      for (int i = 0; i < n_; ++i) {
        for (const int j : L[i]) add(j, i);
      }
    });
    std::vector<double> ones(L.items.size(), 1);  // only the pattern of the factors is read before an update
    std::vector<int> order = spargo::detail::identity_order(n_);
    order_ = to_device(A.context(), "order", order);
    check(cusolverRfSetAlgs(handle, factor, solve));
    check(cusolverRfSetResetValuesFastMode(handle, CUSOLVERRF_RESET_VALUES_FAST_MODE_ON));
    check(cusolverRfSetupHost(n_, pattern.offsets.back(), pattern.offsets.data(), pattern.items.data(), values.data(),
                              L.offsets.back(), L.offsets.data(), L.items.data(), ones.data(), U.offsets.back(),
                              U.offsets.data(), U.items.data(), ones.data(), order.data(), order.data(), handle));
    check(cusolverRfAnalyze(handle));
    update(A);
  }

  void update(const spargo::CrsMatrix<double>& A) {
    check(cusolverRfResetValues(n_, static_cast<int>(A.values().size()), A.offsets().data(), A.indices().data(),
                                A.values().data(), order_.data(), order_.data(), handle_.get()));
    check(cusolverRfRefactor(handle_.get()));
    Kokkos::fence();  // cuSOLVER has a stream of its own
  }

  void apply(const spargo::Vector<double>& b, const spargo::Vector<double>& x) const {
    copy(b, x);
    x.context().fence();
    check(cusolverRfSolve(handle_.get(), order_.data(), order_.data(), 1, work_.data(), n_, x.data(), n_));
    Kokkos::fence();
  }

 private:
  static void check(cusolverStatus_t status) {
    if (status != CUSOLVER_STATUS_SUCCESS) spargo::fail("cuSOLVER failed with status {}", static_cast<int>(status));
  }

  /// Row i of L holds the paths of the tree from the entries of A up to i.
  static Lists lower_pattern(const Lists& pattern, const std::vector<int>& parent) {
    Lists L;
    std::vector<int> seen_from(pattern.size(), -1);
    for (int i = 0; i < pattern.size(); ++i) {
      for (int j : pattern[i]) {
        for (; j < i && std::exchange(seen_from[j], i) != i; j = parent[j]) L.items.push_back(j);
      }
      L.items.push_back(i);
      std::sort(L.items.begin() + L.offsets.back(), L.items.end());
      L.close_list();
    }
    return L;
  }

  int n_;
  spargo::Vector<double> work_;
  spargo::Array<int> order_;
  std::unique_ptr<cusolverRfCommon, decltype(&cusolverRfDestroy)> handle_{nullptr, cusolverRfDestroy};
};

}  // namespace benchmark
