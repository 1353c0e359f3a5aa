#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <queue>
#include <spargo/precond/elimination.hpp>
#include <utility>
#include <vector>

// The patterns of incomplete factors with fill. Each row depends on those before it in a way that is known only as
// they are made, so this runs on the host, once for each pattern.

namespace spargo::detail {

/// A graph on the host, which can grow by a node.
struct HostGraph {
  std::vector<int> offsets = {0};
  std::vector<int> neighbours;

  HostGraph() = default;
  template <class Device>
  explicit HostGraph(const Graph<Device>& graph)
      : offsets(to_host(graph.context, graph.offsets)), neighbours(to_host(graph.context, graph.neighbours)) {}

  NodeList operator[](int i) const { return Adjacency{offsets.data(), neighbours.data()}[i]; }

  void append(const std::vector<int>& list) {
    require_offsets_hold<int>(std::ssize(neighbours) + std::ssize(list));
    neighbours.insert(neighbours.end(), list.begin(), list.end());
    offsets.push_back(static_cast<int>(neighbours.size()));
  }

  template <class Device>
  [[nodiscard]] Graph<Device> on(const Context<Device>& context) const {
    return {context, to_device(context, "spargo::offsets", offsets),
            to_device(context, "spargo::neighbours", neighbours)};
  }
};

/// The columns of a row under elimination, which hands out those left of the diagonal in ascending order.
class GrowingRow {
 public:
  explicit GrowingRow(int nodes) : owners_(nodes, -1) {}

  void start(int i) {
    row_ = owners_[i] = i;
    right_.clear();
  }
  /// Returns whether j is new.
  bool insert(int j) {
    if (std::exchange(owners_[j], row_) == row_) return false;
    j < row_ ? left_.push(j) : right_.push_back(j);
    return true;
  }
  /// The next pivot, or -1.
  int next_pivot() {
    if (left_.empty()) return -1;
    const int k = left_.top();
    left_.pop();
    return k;
  }
  /// The columns right of the diagonal, in no order.
  std::vector<int>& right() { return right_; }

 private:
  std::vector<int> owners_;
  std::priority_queue<int, std::vector<int>, std::greater<>> left_;
  std::vector<int> right_;
  int row_ = 0;
};

/// The pattern of ILU(k). An entry of A has level 0, and a product one more than the sum of its factors' levels.
template <class Device>
Graph<Device> with_levels_of_fill(const Graph<Device>& graph, int most_level) {
  const HostGraph A(graph);
  const int n = graph.nodes();
  HostGraph factors;
  HostGraph upper;
  std::vector<int> upper_levels;
  std::vector<int> level(n);
  std::vector<int> columns;
  GrowingRow row(n);
  for (int i = 0; i < n; ++i) {
    row.start(i);
    columns.clear();
    for (const int j : A[i]) row.insert(j), level[j] = 0;
    for (int k = row.next_pivot(); k >= 0; k = row.next_pivot()) {
      columns.push_back(k);
      for (int edge = upper.offsets[k]; edge < upper.offsets[k + 1] && level[k] < most_level; ++edge) {
        const int j = upper.neighbours[edge];
        const int product = level[k] + upper_levels[edge] + 1;
        if (product <= most_level) level[j] = row.insert(j) ? product : std::min(level[j], product);
      }
    }
    std::ranges::sort(row.right());
    upper.append(row.right());
    for (const int j : row.right()) columns.push_back(j), upper_levels.push_back(level[j]);
    factors.append(columns);
  }
  return factors.on(graph.context);
}

/// Saad's ILUT, run for its pattern. It keeps the blocks of A, so that the pattern suits later values too. Of the fill
/// it keeps what exceeds `tolerance` times the norm of the row, and of that the largest `most_fill` in each triangle.
template <class Scalar>
class ThresholdElimination {
 public:
  template <class Device>
  ThresholdElimination(const SplitMatrix<Scalar, Device>& A, double tolerance, int most_fill)
      : size_(A.block_size),
        area_(size_ * size_),
        tolerance_(tolerance),
        most_fill_(most_fill),
        longest_pivot_row_(most_fill + 16 * (1 + A.upper_graph.edges() / std::max(A.nodes(), 1))),
        row_(A.nodes()),
        work_(A.diagonal.size()),
        is_given_(A.nodes()),
        norms_(A.nodes()),
        inverse_(area_),
        scratch_(area_) {
    const HostGraph lower(A.lower_graph);
    const HostGraph upper(A.upper_graph);
    const std::vector<Scalar> lower_blocks = to_host(A.context, A.lower);
    const std::vector<Scalar> upper_blocks = to_host(A.context, A.upper);
    const std::vector<Scalar> diagonal = to_host(A.context, A.diagonal);
    for (int i = 0; i < A.nodes(); ++i) {
      row_.start(i);
      std::copy_n(block_row(diagonal.data(), size_, i), area_, work(i));
      const double row_norm = norm(i) + take(lower[i], lower_blocks) + take(upper[i], upper_blocks);
      eliminate_row(i, tolerance_ * row_norm / (1 + lower[i].size + upper[i].size));
    }
  }

  [[nodiscard]] const HostGraph& pattern() const { return factors_; }

 private:
  Scalar* work(int j) { return block_row(work_.data(), size_, j); }

  double norm(int j) {
    double sum = 0;
    for (int e = 0; e < area_; ++e) sum += magnitude(work(j)[e]);
    return norms_[j] = std::isnan(sum) ? 0 : sum;
  }

  /// Puts blocks of A into the row, and returns the sum of their norms.
  double take(NodeList list, const std::vector<Scalar>& blocks) {
    double sum = 0;
    for (int edge = list.start; const int j : list) {
      row_.insert(j);
      is_given_[j] = 1;
      std::copy_n(block_row(blocks.data(), size_, edge++), area_, work(j));
      sum += norm(j);
    }
    return sum;
  }

  void eliminate_row(int i, double threshold) {
    const auto is_dropped = [&](int j) { return norm(j) <= threshold && is_given_[j] == 0; };
    columns_.clear();
    for (int k = row_.next_pivot(); k >= 0; k = row_.next_pivot()) {
      if (is_dropped(k)) continue;
      columns_.push_back(k);
      subtract_pivot_row(k);
    }
    limit_fill(columns_);
    std::erase_if(row_.right(), is_dropped);
    limit_fill(row_.right());
    columns_.insert(columns_.end(), row_.right().begin(), row_.right().end());
    factors_.append(columns_);
    keep_largest(row_.right(), row_.right().begin(), longest_pivot_row_);
    store_pivot_row(i);
  }

  void subtract_pivot_row(int k) {
    for (int edge = upper_.offsets[k]; const int j : upper_[k]) {
      if (row_.insert(j)) {
        is_given_[j] = 0;
        std::fill_n(work(j), area_, Scalar(0));
      }
      const Scalar* block = block_row(upper_blocks_.data(), size_, edge++);
      for (int r = 0; r < size_; ++r) subtract_product(work(j) + r * size_, work(k) + r * size_, block, size_);
    }
  }

  /// Erases all but the `count` largest of the columns from `first` on.
  void keep_largest(std::vector<int>& columns, std::vector<int>::iterator first, std::int64_t count) const {
    if (columns.end() - first <= count) return;
    std::nth_element(first, first + count, columns.end(),
                     [&](int a, int b) { return std::pair(norms_[a], a) > std::pair(norms_[b], b); });
    columns.erase(first + count, columns.end());
  }

  void limit_fill(std::vector<int>& columns) const {
    const auto fill = std::partition(columns.begin(), columns.end(), [&](int j) { return is_given_[j] != 0; });
    keep_largest(columns, fill, most_fill_);
    std::ranges::sort(columns);
  }

  /// A row with a bad pivot causes no fill. The numeric phase shifts or reports it.
  void store_pivot_row(int i) {
    if (!invert_pivot(work(i), inverse_.data(), size_, scratch_.data())) std::ranges::fill(inverse_, Scalar(0));
    for (const int j : row_.right()) {
      for (int c = 0; c < size_; ++c) multiply_column(inverse_.data(), work(j), size_, c, scratch_.data());
      upper_blocks_.insert(upper_blocks_.end(), work(j), work(j) + area_);
    }
    upper_.append(row_.right());
  }

  int size_, area_;
  double tolerance_;
  int most_fill_;
  std::int64_t longest_pivot_row_;  ///< a whole dense row would cost its length in every row that it meets
  GrowingRow row_;
  std::vector<Scalar> work_;  ///< the row under elimination, with a block for each node
  std::vector<char> is_given_;
  std::vector<double> norms_;
  std::vector<Scalar> inverse_, scratch_;
  std::vector<int> columns_;
  HostGraph factors_, upper_;
  std::vector<Scalar> upper_blocks_;
};

}  // namespace spargo::detail
