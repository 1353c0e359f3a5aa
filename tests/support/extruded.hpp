#pragma once

#include <algorithm>
#include <numeric>
#include <spargo/sparse/column_map.hpp>
#include <support/host_matrix.hpp>
#include <utility>
#include <vector>

namespace test {

/// A strip of thin bilinear elements with friction at the bottom, on the host. The ranks own whole columns, and number
/// their nodes at random.
struct Strip {
  int block_size;
  std::vector<std::vector<int>> columns{};  ///< the nodes of each, from the bottom
  Layout nodes{};
  HostMatrix<> A{0};

  /// `coupling` joins the components of a system; `thickness(layer)` is that of the elements over their width.
  template <class Thickness>
  Strip(const std::vector<int>& heights, int size, double coupling, const Thickness& thickness) : block_size(size) {
    number_nodes(heights);
    A = HostMatrix<>(static_cast<int>(nodes.size()) * size);
    const auto add = [&](int p, int q, double value) {
      for (int c = 0; c < size; ++c) {
        for (int d = 0; d < size; ++d) A(p * size + c, q * size + d) += value * (c == d ? 1 + c : coupling);
      }
    };
    for (std::size_t c = 0; c + 1 < columns.size(); ++c) {
      for (int layer = 0; layer + 1 < std::max(heights[c], heights[c + 1]); ++layer) {
        const double h = thickness(layer);
        const double factor = 1 + random_number(7, 1000 * c + layer) / 2;
        const auto exists = [&](int corner) { return layer + 1 < heights[c + corner % 2]; };
        for (int a = 0; a < 4; ++a) {
          for (int b = 0; b < 4; ++b) {
            if (!exists(a) || !exists(b)) continue;
            const auto mass = [](bool is_same) { return is_same ? 1.0 / 3 : 1.0 / 6; };
            const auto stiffness = [](bool is_same) { return is_same ? 1.0 : -1.0; };
            const double across = exists(0) && exists(1) ? stiffness(a % 2 == b % 2) * mass(a / 2 == b / 2) * h : 0;
            add(columns[c + a % 2][layer + a / 2], columns[c + b % 2][layer + b / 2],
                factor * (across + mass(a % 2 == b % 2) * stiffness(a / 2 == b / 2) / h));
          }
        }
      }
    }
    for (std::size_t c = 0; c < columns.size(); c += 3) add(columns[c][0], columns[c][0], 0.5);
  }

  [[nodiscard]] Layout rows() const { return nodes.scaled(block_size); }
  [[nodiscard]] spargo::CrsMatrix<double> matrix() const { return on_device(A, rows(), rows()); }

  /// The column and the layer of every node.
  [[nodiscard]] std::vector<std::pair<int, int>> places() const {
    std::vector<std::pair<int, int>> result(nodes.size());
    for (int c = 0; c < std::ssize(columns); ++c) {
      for (int layer = 0; layer < std::ssize(columns[c]); ++layer) result[columns[c][layer]] = {c, layer};
    }
    return result;
  }

  /// With numbers that are far from consecutive.
  [[nodiscard]] spargo::ColumnMap<> map() const {
    const auto all = places();
    std::vector<GlobalIndex> column;
    std::vector<int> layer;
    for (int node = 0; node < nodes.local_size(); ++node) {
      column.push_back((GlobalIndex{5} - all[nodes.first() + node].first) * 10'000'000'019);
      layer.push_back(3 * all[nodes.first() + node].second - 4);
    }
    const spargo::Context<> context;
    return {spargo::to_device(context, "column", column), spargo::to_device(context, "layer", layer)};
  }

 private:
  void number_nodes(const std::vector<int>& heights) {
    const Layout owners = spread(std::ssize(heights));
    std::vector<GlobalIndex> starts = {0};
    for (int rank = 0; rank < world().size(); ++rank) {
      const auto first = heights.begin() + owners.start(rank);
      const auto last = heights.begin() + owners.start(rank + 1);
      std::vector<int> numbers(std::accumulate(first, last, 0));
      std::iota(numbers.begin(), numbers.end(), static_cast<int>(starts.back()));
      std::ranges::sort(numbers, {}, [](int node) { return spargo::hash64(node); });
      auto next = numbers.begin();
      for (auto height = first; height != last; next += *height++) columns.emplace_back(next, next + *height);
      starts.push_back(starts.back() + std::ssize(numbers));
    }
    nodes = Layout(world(), starts);
  }
};

/// `count` heights that wander between `lowest` and `lowest + 6`.
inline std::vector<int> uneven_heights(int count, int lowest) {
  std::vector<int> heights(count);
  for (int c = 0; c < count; ++c) heights[c] = lowest + std::abs(c / 2 % 12 - 6);
  return heights;
}

inline double flat(int /*layer*/) { return 0.02; }

}  // namespace test
