#pragma once

#include <algorithm>
#include <iterator>
#include <spargo/direct/host_crs.hpp>
#include <vector>

#ifdef SPARGO_HAS_Eigen3
#ifdef __NVCC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 20012  // Eigen 3.4 marks defaulted functions for the device
#endif
#include <Eigen/OrderingMethods>
#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
#endif

namespace spargo::detail {

#ifdef SPARGO_HAS_Eigen3
inline constexpr bool has_eigen = true;

/// The approximate minimum degree order of a symmetric graph without loops. A template, to be compiled only if used.
template <class Index = int>
std::vector<int> minimum_degree_order(const HostLists& graph) {
  const int n = graph.size();
  // Eigen numbers the edges, and a fifth more as elbow room, with `Index`.
  if (!std::in_range<Index>((std::ssize(graph.items) + n) / 5 * 6 + std::int64_t{8} * (n + 1)))
    fail("Direct: a graph with {} edges is too large for the minimum degree ordering", graph.items.size());
  HostLists lower;
  for (int j = 0; j < n; ++j) {
    lower.items.push_back(j);  // Eigen takes a node without a diagonal entry for dense
    std::ranges::copy_if(graph[j], std::back_inserter(lower.items), [j](int i) { return i > j; });
    lower.close_list();
  }
  Eigen::SparseMatrix<char, Eigen::ColMajor, Index> matrix(n, n);
  matrix.resizeNonZeros(std::ssize(lower.items));
  std::ranges::copy(lower.offsets, matrix.outerIndexPtr());
  std::ranges::copy(lower.items, matrix.innerIndexPtr());
  std::fill_n(matrix.valuePtr(), lower.items.size(), 1);
  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, Index> order;
  Eigen::AMDOrdering<Index>()(matrix.template selfadjointView<Eigen::Lower>(), order);
  return {order.indices().data(), order.indices().data() + n};
}

#else
inline constexpr bool has_eigen = false;

inline std::vector<int> minimum_degree_order(const HostLists& /*graph*/) {
  fail("Direct: the minimum degree ordering needs Eigen. Build Spargo with it, or choose another ordering");
}
#endif

}  // namespace spargo::detail
