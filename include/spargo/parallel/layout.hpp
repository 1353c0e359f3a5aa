#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <spargo/core/communicator.hpp>
#include <spargo/core/error.hpp>
#include <spargo/core/scalar.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace spargo {

/// Who owns which rows: each rank has one contiguous range, which may be empty.
class Layout {
 public:
  /// The most rows on one rank, ghosts included. It stays well under 2^31, because a reduction of Kokkos on a GPU
  /// rounds its range up, in `int`, by as much as a million.
  static constexpr GlobalIndex most_local_rows = (GlobalIndex{1} << 31) - (1 << 24);

  Layout() = default;

  /// All rows on this process. A plain number can stand wherever a layout is expected.
  template <std::integral Integer>
  Layout(Integer size)  // NOLINT(google-explicit-constructor)
      : size_(static_cast<GlobalIndex>(size)), local_size_(checked(size_)) {}

  /// Rank r owns the rows from `starts[r]` up to `starts[r + 1]`. All ranks pass the same list.
  Layout(Communicator communicator, std::vector<GlobalIndex> starts) : communicator_(std::move(communicator)) {
    if (std::ssize(starts) != communicator_.size() + 1 || starts.front() != 0) {
      fail("Layout: {} ranks need {} starts, the first of them 0", communicator_.size(), communicator_.size() + 1);
    }
    for (int rank = 0; rank < communicator_.size(); ++rank) checked(starts[rank + 1] - starts[rank]);
    size_ = starts.back();
    first_ = starts[communicator_.rank()];
    local_size_ = checked(starts[communicator_.rank() + 1] - first_);
    if (!communicator_.is_serial()) starts_ = std::make_shared<std::vector<GlobalIndex>>(std::move(starts));
  }

  /// Each rank says how many rows it owns. Collective.
  static Layout from_local_size(const Communicator& communicator, GlobalIndex local_size) {
    std::vector<GlobalIndex> starts = communicator.gather_to_all(local_size);
    starts.push_back(0);
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), GlobalIndex{0});
    return {communicator, std::move(starts)};
  }

  /// Shares `size` rows evenly, never splitting a block of `block_size` rows.
  static Layout even(const Communicator& communicator, GlobalIndex size, int block_size = 1) {
    if (block_size < 1 || size % block_size != 0) fail("Layout: {} rows are not whole blocks of {}", size, block_size);
    const GlobalIndex blocks = size / block_size;
    const GlobalIndex ranks = communicator.size();
    std::vector<GlobalIndex> starts;
    for (GlobalIndex rank = 0; rank <= ranks; ++rank) {
      starts.push_back(block_size * (blocks / ranks * rank + std::min(rank, blocks % ranks)));
    }
    return {communicator, std::move(starts)};
  }

  /// The layout with `times / over` rows for each row of this one: from nodes to their unknowns, or back.
  [[nodiscard]] Layout scaled(int times, int over = 1) const {
    std::vector<GlobalIndex> starts;
    for (int rank = 0; rank <= communicator_.size(); ++rank) {
      if (over < 1 || start(rank) % over != 0)
        fail("the {} rows are not whole blocks of {} on every rank", size_, over);
      starts.push_back(start(rank) / over * times);
    }
    return {communicator_, std::move(starts)};
  }

  [[nodiscard]] const Communicator& communicator() const { return communicator_; }
  /// The rows of all ranks.
  [[nodiscard]] GlobalIndex size() const { return size_; }
  [[nodiscard]] int local_size() const { return local_size_; }
  /// The global index of this rank's first row.
  [[nodiscard]] GlobalIndex first() const { return first_; }
  /// The global index of the first row of `rank`; for one past the last rank, `size()`.
  [[nodiscard]] GlobalIndex start(int rank) const { return starts_ ? (*starts_)[rank] : rank * size_; }
  [[nodiscard]] bool owns(GlobalIndex row) const { return row >= first_ && row < first_ + local_size_; }
  /// The rank that owns a global row.
  [[nodiscard]] int owner(GlobalIndex row) const {
    return starts_ ? static_cast<int>(std::upper_bound(starts_->begin(), starts_->end(), row) - starts_->begin()) - 1
                   : 0;
  }

  /// The same answer on every rank.
  bool operator==(const Layout& other) const {
    return size_ == other.size_ &&
           (starts_ == other.starts_ || (starts_ && other.starts_ && *starts_ == *other.starts_));
  }

 private:
  static int checked(GlobalIndex rows) {
    if (rows < 0 || rows > most_local_rows) fail("a rank can hold 0 to {} rows, not {}", most_local_rows, rows);
    return static_cast<int>(rows);
  }

  Communicator communicator_;
  std::shared_ptr<const std::vector<GlobalIndex>> starts_;
  GlobalIndex size_ = 0;
  GlobalIndex first_ = 0;
  int local_size_ = 0;
};

/// Throws, on every rank, unless `found` is the layout that `what` must have.
inline void require_layout(const Layout& found, const Layout& wanted, std::string_view what) {
  if (found == wanted) return;
  if (found.size() != wanted.size()) fail("{} has {} rows where {} are expected", what, found.size(), wanted.size());
  fail("{} is shared among the ranks in another way than expected; make it from the matrix's layout", what);
}

}  // namespace spargo
