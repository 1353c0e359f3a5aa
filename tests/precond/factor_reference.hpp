#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <support/host_matrix.hpp>
#include <vector>

// Textbook incomplete factors and orderings, on whole host matrices.

namespace test {

/// A without the entries that couple ranks.
template <class Scalar>
HostMatrix<Scalar> own_blocks(HostMatrix<Scalar> A, const Layout& layout) {
  for (int i = 0; i < A.size(); ++i)
    std::erase_if(A.rows[i], [&](const auto& entry) { return layout.owner(entry.first) != layout.owner(i); });
  return A;
}

/// A diagonally dominant matrix whose pattern is not symmetric, and whose blocks are only partly stored.
template <class Scalar>
HostMatrix<Scalar> scattered_matrix(int n, int couplings = 3) {
  HostMatrix<Scalar> A(n);
  for (int i = 0; i < n; ++i) {
    for (int k = 0; k < couplings; ++k)
      A(i, static_cast<int>(n * spargo::uniform(k + 20, i))) = random_number<Scalar>(k, i);
    A(i, i) = random_number<Scalar>(9, i) + Scalar(2 + 2 * couplings);
  }
  return A;
}

/// The rows in their own order, or with their nodes ordered by greedy colouring.
template <class Scalar>
std::vector<int> visiting_order(const HostMatrix<Scalar>& A, int block, bool by_colour) {
  std::vector<std::set<int>> earlier(A.size() / block);
  for (int i = 0; i < A.size(); ++i) {
    for (const auto& [j, value] : A.rows[i]) {
      if (i / block != j / block) earlier[std::max(i, j) / block].insert(std::min(i, j) / block);
    }
  }
  std::vector<int> colour(earlier.size());
  for (std::size_t node = 0; node < earlier.size() && by_colour; ++node) {
    while (std::ranges::any_of(earlier[node], [&](int j) { return colour[j] == colour[node]; })) ++colour[node];
  }
  std::vector<int> order(A.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return colour[a / block] < colour[b / block]; });
  return order;
}

/// A with explicit zeros in all blocks up to a level of fill.
template <class Scalar>
HostMatrix<Scalar> with_fill(HostMatrix<Scalar> A, int block, int fill) {
  std::vector<std::map<int, int>> levels(A.size() / block);
  for (int i = 0; i < A.size(); ++i) {
    levels[i / block][i / block] = 0;
    for (const auto& [j, value] : A.rows[i]) levels[i / block][j / block] = 0;
  }
  for (int i = 0; i < A.size() / block; ++i) {
    for (auto ik = levels[i].begin(); ik->first < i; ++ik) {
      for (const auto& [j, kj] : levels[ik->first]) {
        const int level = ik->second + kj + 1;
        if (j > ik->first && level <= fill && (!levels[i].contains(j) || levels[i][j] > level)) levels[i][j] = level;
      }
    }
    for (const auto& [j, level] : levels[i]) {
      for (int e = 0; e < block * block; ++e) A(i * block + e / block, j * block + e % block) += 0;
    }
  }
  return A;
}

/// Solves with Doolittle's ILU(fill) of A, whose rows and columns are taken in `order`.
template <class Scalar>
std::vector<Scalar> reference_ilu(const HostMatrix<Scalar>& A, const std::vector<Scalar>& b,
                                  const std::vector<int>& order, int block = 1, int fill = 0) {
  const int n = A.size();
  std::vector<int> place(n);
  for (int i = 0; i < n; ++i) place[order[i]] = i;
  HostMatrix<Scalar> F(n);
  for (int i = 0; i < n; ++i) {
    for (const auto& [j, value] : A.rows[i]) F(place[i], place[j]) = value;
  }
  F = with_fill(F, block, fill);
  std::vector<Scalar> x(n);
  for (int i = 0; i < n; ++i) {
    x[order[i]] = b[order[i]];
    for (auto& [k, multiplier] : F.rows[i]) {
      if (k >= i) break;
      multiplier /= F(k, k);
      x[order[i]] -= multiplier * x[order[k]];
      for (const auto& [j, value] : F.rows[k]) {
        if (j > k && F.rows[i].contains(j)) F(i, j) -= multiplier * value;
      }
    }
  }
  for (int i = n - 1; i >= 0; --i) {
    for (const auto& [j, value] : F.rows[i]) x[order[i]] -= j > i ? value * x[order[j]] : Scalar(0);
    x[order[i]] /= F(i, i);
  }
  return x;
}

/// M r, on every rank. The output starts as NaN.
template <class Preconditioner, class Scalar>
std::vector<Scalar> applied(const Preconditioner& M, const std::vector<Scalar>& r, const Layout& layout) {
  const spargo::Vector<Scalar> z(layout);
  fill(z, Kokkos::Experimental::quiet_NaN_v<spargo::RealOf<Scalar>>);
  M.apply(on_device(r, layout), z);
  return whole(z);
}

}  // namespace test
