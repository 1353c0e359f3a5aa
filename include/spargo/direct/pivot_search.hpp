#pragma once

#include <algorithm>
#include <spargo/direct/front_factor.hpp>
#include <spargo/direct/front_maps.hpp>
#include <utility>
#include <vector>

// A multifrontal factorisation on the host that keeps nothing but the order of its pivots. A pivot must be large in
// both its row and its column; rows and columns without one are handed on to the parent front (Duff and Reid).
// Eigen's and SuperLU's searches look at the column alone, which does not keep the inverse of U small.

namespace spargo::detail {

/// A dense matrix on the host, with the numbers of its rows and columns in the whole.
template <class Value>
struct LabelledBlock {
  std::vector<int> rows;
  std::vector<int> columns;
  std::vector<Value> values;

  [[nodiscard]] int size() const { return static_cast<int>(rows.size()); }
  DenseBlock<Value> matrix() { return {values.data(), size()}; }
};

/// Eliminates what it safely can of one front. The updates of a panel of pivots are put off, and then made together.
template <class Value>
class FrontSearch {
 public:
  /// The rows and columns in `border` await more contributions, so they hold no pivots.
  FrontSearch(LabelledBlock<Value> front, Interval border, double least_pivot)
      : front_(std::move(front)), border_(border), least_pivot_(least_pivot) {
    for (int a = 0; a < size_; ++a) {
      if (a < border.begin || a >= border.end) open_rows_.push_back(a);
    }
    open_columns_ = open_rows_;
  }

  /// Appends the pivots to `rows` and `columns`. Returns what is left: first the border, then what has no pivot yet.
  /// If more than `room` would be left, it settles for smaller pivots: a dense row or column can outweigh them all.
  LabelledBlock<Value> run(std::vector<int>& rows, std::vector<int>& columns, int room) {
    const auto is_eliminated = [&](int j) {
      const int i = pivot_row(j);
      if (i < 0) return false;
      eliminate(i, j);
      rows.push_back(front_.rows[i]);
      columns.push_back(front_.columns[j]);
      return true;
    };
    for (std::size_t before = size_ + 1; open_columns_.size() < before;) {
      before = open_columns_.size();
      for (const int j : std::exchange(open_columns_, {})) {
        if (!is_eliminated(j)) open_columns_.push_back(j);
      }
      if (open_columns_.size() == before && std::ssize(open_columns_) > room && threshold_ > least_threshold) {
        threshold_ /= 10;
        ++before;
      }
    }
    apply_panel();
    return remainder();
  }

 private:
  static constexpr double least_threshold = 2e-6;

  /// Leaves column j in the next place of L and the pivot's row in that of U. Returns -1 if there is no pivot.
  int pivot_row(int j) {
    const double in_column = bring_up_to_date(&F_(0, j), 1, L_, U_.from(j, 0), live_rows_);
    const auto size_of = [&](int i) { return std::max(pivot_size(L_(i, pending_)), least_pivot_); };
    const auto is_stable = [&](int i) {
      return size_of(i) >= threshold_ * in_column &&
             size_of(i) >= threshold_ * bring_up_to_date(&F_(i, 0), size_, U_, L_.from(i, 0), live_columns_);
    };
    if (live_rows_[j] != 0 && is_stable(j)) return j;
    const int best = *std::ranges::max_element(open_rows_, {}, size_of);
    return best != j && is_stable(best) ? best : -1;
  }

  /// Puts a row or column, less the pending updates, into the next place of `panel`. Returns its largest entry.
  double bring_up_to_date(const Value* line, int stride, DenseBlock<Value> panel, DenseBlock<Value> across,
                          const std::vector<double>& live) {
    Value* result = &panel(0, pending_);
    Value factors[panel_width];
    for (int p = 0; p < pending_; ++p) factors[p] = -across(0, p);
    for (std::int64_t a = 0; a < size_; ++a) result[a] = line[a * stride];
    add_block_product<false>(team_, size_, pending_, panel, factors, result, result);
    double largest = 0;
    for (int a = 0; a < size_; ++a) largest = std::max(largest, pivot_size(result[a] *= live[a]));
    return largest;
  }

  void eliminate(int i, int j) {
    const Value pivot = L_(i, pending_);
    const Value inverse = pivot_size(pivot) > least_pivot_ ? Value(1) / pivot : Value(0);
    for (int a = 0; a < size_; ++a) L_(a, pending_) *= inverse;
    live_rows_[i] = live_columns_[j] = 0;
    std::erase(open_rows_, i);
    if (++pending_ == panel_width) apply_panel();
  }

  void apply_panel() { multiply_blocks<true>(team_, {0, size_}, {0, size_}, std::exchange(pending_, 0), L_, U_, F_); }

  LabelledBlock<Value> remainder() {
    std::vector<int> rows(border_.size());
    std::iota(rows.begin(), rows.end(), border_.begin);
    std::vector<int> columns = rows;
    rows.insert(rows.end(), open_rows_.begin(), open_rows_.end());
    columns.insert(columns.end(), open_columns_.begin(), open_columns_.end());
    LabelledBlock<Value> rest{in_order(front_.rows, rows), in_order(front_.columns, columns), {}};
    rest.values.reserve(rows.size() * rows.size());
    for (const int j : columns) {
      for (const int i : rows) rest.values.push_back(F_(i, j));
    }
    return rest;
  }

  Team<Kokkos::DefaultHostExecutionSpace::device_type> team_{};
  LabelledBlock<Value> front_;
  Interval border_;
  double least_pivot_;
  double threshold_ = 0.1;  // 0.01 fills a tenth less, but loses two to five digits more
  int size_ = front_.size();
  std::vector<Value> panels_ = std::vector<Value>(2 * panel_width * size_ + dense_padding);
  DenseBlock<Value> F_ = front_.matrix();
  DenseBlock<Value> L_{panels_.data(), size_};
  DenseBlock<Value> U_ = L_.from(0, panel_width);  ///< transposed
  int pending_ = 0;
  std::vector<double> live_rows_ = std::vector<double>(size_, 1);  ///< 0 once eliminated
  std::vector<double> live_columns_ = live_rows_;
  std::vector<int> open_rows_;
  std::vector<int> open_columns_;
};

/// The entries of A as the device sees them: columns scaled as planned, and then the largest of each row to 1.
template <CrsMatrixType Matrix>
auto scaled_values(const Matrix& A, const FactorPlan& plan) {
  auto values = to_host_as<DoubleOf<typename Matrix::scalar_type>>(A.context(), A.values());
  for (int i = 0; i < A.local_rows(); ++i) {
    const Interval row{plan.pattern.offsets[i], plan.pattern.offsets[i + 1]};
    double largest = 0;
    for (int k = row.begin; k < row.end; ++k)
      largest = std::max(largest, pivot_size(values[k] *= plan.column_scale[plan.pattern.items[k]]));
    for (int k = row.begin; k < row.end && largest > 0; ++k) values[k] /= largest;
  }
  return values;
}

/// Front f with its entries of the matrix and what its children left. Their delayed rows and columns come last.
template <class Value>
LabelledBlock<Value> assemble_on_host(const FactorPlan& plan, const FrontMaps& maps, const std::vector<Value>& values,
                                      int f, std::vector<LabelledBlock<Value>>& left) {
  const std::vector<Front>& fronts = plan.tree.fronts;
  const Front& front = fronts[f];
  const std::vector<int> places(&maps.places[front.slots], &maps.places[front.slots] + front.size);
  LabelledBlock<Value> block{in_order(plan.rows, places), in_order(plan.columns, places), {}};
  for (int c = front.child; c >= 0; c = fronts[c].sibling) {
    const int border = fronts[c].size - fronts[c].pivots;
    block.rows.insert(block.rows.end(), left[c].rows.begin() + border, left[c].rows.end());
    block.columns.insert(block.columns.end(), left[c].columns.begin() + border, left[c].columns.end());
  }
  block.values.resize(block.rows.size() * block.rows.size());
  const DenseBlock<Value> F = block.matrix();
  for (int j = 0; j < front.size; ++j) {
    for (int k = maps.entries.offsets[front.slots + j]; k < maps.entries.offsets[front.slots + j + 1]; ++k)
      F(maps.entry_rows[k], j) += values[maps.entries.items[k]];
  }
  for (int c = front.child, next_delayed = front.size; c >= 0; c = fronts[c].sibling) {
    LabelledBlock<Value> child = std::move(left[c]);
    const auto in_parent = maps.in_parent.begin() + fronts[c].slots;
    std::vector<int> to(in_parent + fronts[c].pivots, in_parent + fronts[c].size);
    while (std::ssize(to) < child.size()) to.push_back(next_delayed++);
    const DenseBlock<Value> S = child.matrix();
    for (int j = 0; j < child.size(); ++j) {
      for (int i = 0; i < child.size(); ++i) F(to[i], to[j]) += S(i, j);
    }
  }
  return block;
}

/// Changes a plan to pivots that are stable for the values of A, unless the fronts would outgrow `memory_limit` bytes.
template <CrsMatrixType Matrix>
void plan_stable_pivots(const Matrix& A, double memory_limit, FactorPlan& plan) {
  using Scalar = typename Matrix::scalar_type;
  const FrontMaps maps(plan);
  const auto values = scaled_values(A, plan);
  std::vector<LabelledBlock<DoubleOf<Scalar>>> left(plan.tree.fronts.size());
  std::vector<int> rows;
  std::vector<int> columns;
  std::vector<int> handed_to(left.size());  // the delayed pivots that each front has been given
  const auto bytes = [](double order) { return order * order * sizeof(DoubleOf<Scalar>); };
  double waiting_bytes = 0;  // of what has been left for fronts to come
  for (int f = 0; f < std::ssize(left); ++f) {
    const Front& front = plan.tree.fronts[f];
    if (const double needed = waiting_bytes + bytes(front.size + handed_to[f]); needed > memory_limit) {
      fail(
          "Direct: the search for stable pivots needs over {:.3g} GB, but the limit is {:.3g} GB. Use an iterative "
          "solver, or Direct on subdomains",
          1e-9 * needed, 1e-9 * memory_limit);
    }
    for (int c = front.child; c >= 0; c = plan.tree.fronts[c].sibling) waiting_bytes -= bytes(left[c].size());
    const int room = front.parent < 0 ? 0 : 64 + plan.tree.fronts[front.parent].size - handed_to[front.parent];
    left[f] = FrontSearch(assemble_on_host(plan, maps, values, f, left), {front.pivots, front.size},
                          least_pivot<Scalar>(front))
                  .run(rows, columns, std::max(room, 0));
    waiting_bytes += bytes(left[f].size());
    if (front.parent >= 0) handed_to[front.parent] += left[f].size() - (front.size - front.pivots);
    // In a root, the largest entry is always a pivot.
    if (front.parent < 0 && left[f].size() > 0) fail("Direct: the factors overflow. Scale the matrix");
  }
  plan.shape_fronts(rows, columns, {symmetric_graph(plan.pattern, rows, columns), identity_order(A.local_rows())},
                    dense_tuning(A.context()));
}

}  // namespace spargo::detail
