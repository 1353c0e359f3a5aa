#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace spargo::detail {

/// A fine point lies between two coarse points of its axis. If it is one of them, the weight is 0.
struct AxisWeight {
  int left = 0;
  int right = 0;
  float of_right = 0;
};

/// One direction of a structured grid.
struct GridAxis {
  std::vector<int> positions;  ///< of the points, in steps of the finest grid
  int finest_points = 1;
  bool is_periodic = false;
  std::vector<int> cuts;  ///< part p has the points from `cuts[p]` up to `cuts[p + 1]`

  [[nodiscard]] int points() const { return static_cast<int>(positions.size()); }
  [[nodiscard]] int parts() const { return static_cast<int>(cuts.size()) - 1; }

  /// Also for -1 and `points()`, which lie one finest step outside, or are the periodic neighbours.
  [[nodiscard]] int position(int i) const {
    if (i < 0) return is_periodic ? positions.back() - finest_points : -1;
    return i < points() ? positions[i] : finest_points;
  }

  /// The points that the next coarser axis keeps: every other one, and both ends, so that constants are interpolated
  /// whatever the boundary condition. Of an odd number of intervals a longest stays whole, which keeps them even.
  [[nodiscard]] std::vector<int> kept() const {
    if (points() <= 2) return {0};
    const int intervals = is_periodic ? points() : points() - 1;
    const auto length = [this](int i) { return position(i + 1) - position(i); };
    int whole = -1;
    for (int i = 0; i < intervals && intervals % 2 == 1; i += 2) {
      if (whole < 0 || length(i) >= length(whole)) whole = i;
    }
    std::vector<int> chosen;
    for (int i = 0; i < points(); i += i == whole ? 1 : 2) chosen.push_back(i);
    return chosen;
  }

  /// The kept points, each in the part that had it.
  [[nodiscard]] GridAxis coarsened() const {
    const std::vector<int> chosen = kept();
    GridAxis coarse{{}, finest_points, is_periodic, {}};
    for (const int i : chosen) coarse.positions.push_back(positions[i]);
    for (const int cut : cuts) coarse.cuts.push_back(std::ranges::lower_bound(chosen, cut) - chosen.begin());
    return coarse;
  }

  /// Gives the points of each group of consecutive parts to the first of them.
  void merge_parts(int group) {
    for (int p = 0; p < parts(); ++p) cuts[p] = cuts[std::min(parts(), (p + group - 1) / group * group)];
  }

  /// Linear interpolation from the kept points. The weights are sixteenths, so that 16 bits hold a product of three.
  [[nodiscard]] std::vector<AxisWeight> interpolation() const {
    const std::vector<int> chosen = kept();
    const int count = static_cast<int>(chosen.size());
    std::vector<AxisWeight> weights(points());
    for (int i = 0, left = 0; i < points() && count > 1; ++i) {
      if (left + 1 < count && chosen[left + 1] == i) ++left;
      const double share = static_cast<double>(position(i) - position(i - 1)) / (position(i + 1) - position(i - 1));
      weights[i] = {left, (left + 1) % count, chosen[left] == i ? 0 : static_cast<float>(std::round(16 * share) / 16)};
    }
    return weights;
  }
};

}  // namespace spargo::detail
