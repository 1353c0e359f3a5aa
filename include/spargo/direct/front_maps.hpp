#pragma once

#include <algorithm>
#include <spargo/direct/plan.hpp>
#include <vector>

namespace spargo::detail {

/// Where the numbers of each front come from. A slot is one row of one front, and the column of the same number.
struct FrontMaps {
  std::vector<int> places;     ///< of each slot in the order of elimination; ascending within a front
  std::vector<int> in_parent;  ///< the row in the parent front of each slot that is no pivot
  HostLists contributions;     ///< for each slot, the slots of children that are added to it
  HostLists entries;           ///< for each slot, the matrix entries in its column; repeated ones lie together
  std::vector<int> entry_rows;

  explicit FrontMaps(const FactorPlan& plan) : places(plan.tree.slots), in_parent(plan.tree.slots) {
    const int n = plan.pattern.size();
    const std::vector<Front>& fronts = plan.tree.fronts;
    std::vector<int> front_of(n);
    for (int f = 0; f < std::ssize(fronts); ++f) std::fill_n(&front_of[fronts[f].first], fronts[f].owned, f);

    // An entry belongs to the front that owns the earlier of its row and its column.
    const std::vector<int> place_of_column = inverse_order(plan.columns);
    std::vector<int> rows(plan.pattern.items.size());
    std::vector<int> columns = in_order(place_of_column, plan.pattern.items);
    std::vector<int> owners(rows.size());
    for (int i = 0; i < n; ++i) {
      for (int k = plan.pattern.offsets[plan.rows[i]]; k < plan.pattern.offsets[plan.rows[i] + 1]; ++k) {
        rows[k] = i;
        owners[k] = front_of[std::min(i, columns[k])];
      }
    }
    const HostLists owned = lists_by_key(static_cast<int>(fronts.size()), owners);

    std::vector<int> seen_in(n, -1);
    std::vector<int> row_here(n);
    std::vector<int> receivers(plan.tree.slots, -1);
    for (int f = 0; f < std::ssize(fronts); ++f) {
      const Front& front = fronts[f];
      const auto first_slot = static_cast<int>(front.slots);
      int* end = &places[first_slot];
      const auto include = [&](int place) {
        if (std::exchange(seen_in[place], f) != f) *end++ = place;
      };
      for (int k = 0; k < std::max(front.pivots, front.owned); ++k) include(front.first + k);
      for (const int k : owned[f]) include(std::max(rows[k], columns[k]));
      for_each_child_slot(fronts, front, [&](std::int64_t slot) { include(places[slot]); });
      std::sort(&places[first_slot] + front.pivots, end);

      for (int a = 0; a < front.size; ++a) row_here[places[first_slot + a]] = a;
      for_each_child_slot(fronts, front, [&](std::int64_t slot) {
        in_parent[slot] = row_here[places[slot]];
        receivers[slot] = first_slot + in_parent[slot];
      });
      for (const int k : owned[f]) {
        rows[k] = row_here[rows[k]];
        columns[k] = first_slot + row_here[columns[k]];
      }
    }
    contributions = lists_by_key(static_cast<int>(plan.tree.slots), receivers);
    entries = lists_by_key(static_cast<int>(plan.tree.slots), columns);
    entry_rows = in_order(rows, entries.items);
  }

 private:
  template <class Visit>
  static void for_each_child_slot(const std::vector<Front>& fronts, const Front& front, const Visit& visit) {
    for (int c = front.child; c >= 0; c = fronts[c].sibling) {
      for (int a = fronts[c].pivots; a < fronts[c].size; ++a) visit(fronts[c].slots + a);
    }
  }
};

}  // namespace spargo::detail
