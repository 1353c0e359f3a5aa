#pragma once

#include <algorithm>
#include <cstdint>
#include <spargo/parallel/rank_groups.hpp>
#include <spargo/sparse/row_fetch.hpp>
#include <spargo/sparse/submatrix.hpp>
#include <unordered_map>
#include <utility>
#include <vector>

// One overlapping subdomain for each rank, or for each group of ranks.

namespace spargo::detail {

/// This rank's rows of the matrix that has the subdomains as its diagonal blocks.
template <class Device, class Index, class Offset>
struct Subdomains {
  Halo<Device> overlap;           ///< the rows that are borrowed from other ranks are among its ghosts
  StarForest<Device> ghost_rows;  ///< brings their entries
  std::int64_t ghost_entries = 0;
  Extraction<Device, Index, Offset> blocks{};  ///< from the owned entries, followed by those of the ghost rows
  Array<int, Device> rows{};                   ///< what each row is called in `overlap`
  Array<int, Device> homes{};                  ///< for each owned row, its place in the subdomain that it belongs to
};

/// The rows of other ranks that are at most `layers` steps away, in whole nodes. Collective.
template <class Device, class Index, class Offset>
Halo<Device> overlap_of(const Pattern<Device, Index, Offset>& A, int layers, int block_size) {
  Halo<Device> halo(A.rows);
  for (int layer = 0; layer < layers && A.columns.communicates(); ++layer) {
    std::vector<GlobalIndex> rows;
    for (const GlobalIndex ghost : (layer == 0 ? A : fetch_pattern(A, halo).pattern).columns.ghosts()) {
      for (int k = 0; k < block_size; ++k) rows.push_back(ghost - ghost % block_size + k);
    }
    const int before = std::exchange(halo, Halo<Device>(A.rows, std::move(rows), A.context)).ghost_count();
    if (!A.rows.communicator().any(halo.ghost_count() > before)) break;
  }
  return halo;
}

/// Numbers the subdomain of a group of consecutive ranks. They keep their own rows, and a row from outside goes to the
/// first of them that reaches it. On each rank the rows are in their global order, which incomplete factors depend on.
class GroupNumbering {
 public:
  /// `reached` are this rank's ghost rows, ascending. Collective within the group.
  GroupNumbering(const Layout& whole, const Communicator& group, std::vector<GlobalIndex> reached)
      : whole_(whole), first_rank_(whole.communicator().rank() - group.rank()) {
    const GlobalIndex begin = whole.start(first_rank_);
    const GlobalIndex end = whole.start(first_rank_ + group.size());
    std::erase_if(reached, [&](GlobalIndex row) { return row >= begin && row < end; });
    std::vector<GlobalIndex> starts = {0};
    for (const auto& [rank, rows] : shared_with_all(group, reached)) {
      const bool is_here = rank == group.rank();
      GlobalIndex next = starts.back();
      const auto borrow = [&](auto from, auto to, std::vector<GlobalIndex>& own) {
        for (; from != to; ++from) {
          if (!borrowed_.try_emplace(*from, next).second) continue;
          if (is_here) own.push_back(*from);
          ++next;
        }
      };
      const auto middle = std::lower_bound(rows.begin(), rows.end(), begin);
      borrow(rows.begin(), middle, before_);
      first_owned_.push_back(next);
      next += whole.start(first_rank_ + rank + 1) - whole.start(first_rank_ + rank);
      borrow(middle, rows.end(), after_);
      starts.push_back(next);
    }
    layout_ = Layout(group, std::move(starts));
  }

  [[nodiscard]] const Layout& layout() const { return layout_; }
  /// The global rows that this rank puts before its own, and after them.
  [[nodiscard]] const std::vector<GlobalIndex>& before() const { return before_; }
  [[nodiscard]] const std::vector<GlobalIndex>& after() const { return after_; }

  /// The number in the subdomain of a global row, or -1.
  [[nodiscard]] GlobalIndex number(GlobalIndex row) const {
    const int owner = whole_.owner(row);
    if (owner >= first_rank_ && owner < first_rank_ + std::ssize(first_owned_))
      return first_owned_[owner - first_rank_] + row - whole_.start(owner);
    const auto found = borrowed_.find(row);
    return found == borrowed_.end() ? -1 : found->second;
  }

 private:
  static std::vector<Message<GlobalIndex>> shared_with_all(const Communicator& group,
                                                           const std::vector<GlobalIndex>& rows) {
    std::vector<Message<GlobalIndex>> copies;
    copies.reserve(group.size());
    for (int rank = 0; rank < group.size(); ++rank) copies.push_back({rank, rows});
    return group.deliver(std::move(copies));
  }

  Layout whole_;
  Layout layout_;
  int first_rank_;
  std::vector<GlobalIndex> first_owned_;  ///< the number of the first own row of each rank of the group
  std::unordered_map<GlobalIndex, GlobalIndex> borrowed_;
  std::vector<GlobalIndex> before_;
  std::vector<GlobalIndex> after_;
};

/// This rank's rows of the subdomain, in the numbering of `overlap`.
template <class Device>
Array<int, Device> rows_of_subdomain(const Context<Device>& context, const GroupNumbering& numbering,
                                     const Halo<Device>& overlap) {
  const Array<int, Device> rows(context, "spargo::schwarz::rows", numbering.layout().local_size());
  const auto list = [&](const std::vector<GlobalIndex>& borrowed, std::int64_t first) {
    std::vector<int> local(borrowed.size());
    std::ranges::transform(borrowed, local.begin(), [&](GlobalIndex row) { return overlap.host_map().local(row); });
    upload(context, local.data(), rows.slice(first, std::ssize(local)));
  };
  const std::int64_t before = std::ssize(numbering.before());
  list(numbering.before(), 0);
  fill_ascending(context, rows.slice(before, overlap.owned()), 0);
  list(numbering.after(), before + overlap.owned());
  return rows;
}

/// For each local index of `columns`, its number in the subdomain, or -1.
template <class Device>
Array<GlobalIndex, Device> columns_of_subdomain(const Context<Device>& context, const GroupNumbering& numbering,
                                                const Halo<Device>& columns) {
  const Array<GlobalIndex, Device> numbers(context, "spargo::schwarz::columns", columns.size());
  fill_ascending(context, numbers.slice(0, columns.owned()),
                 numbering.layout().first() + std::ssize(numbering.before()));
  std::vector<GlobalIndex> ghosts = columns.ghosts();
  for (GlobalIndex& ghost : ghosts) ghost = numbering.number(ghost);
  upload(context, ghosts.data(), numbers.slice(columns.owned(), columns.ghost_count()));
  return numbers;
}

/// Collective.
template <class Device, class Index, class Offset>
Subdomains<Device, Index, Offset> subdomains_of_groups(const Pattern<Device, Index, Offset>& A,
                                                       const RankGroups& groups, int layers, int block_size) {
  const Halo<Device> overlap = overlap_of(A, layers, block_size);
  using Fetched = FetchedRows<Device, Index, Offset>;
  const Fetched fetched = overlap.communicates() ? fetch_pattern(A, overlap) : Fetched{A, {}};
  Subdomains<Device, Index, Offset> result{overlap, fetched.entries, fetched.pattern.entries() - A.entries()};
  groups.run([&] {
    const GroupNumbering numbering(A.rows, groups.own(), overlap.ghosts());
    result.rows = rows_of_subdomain(A.context, numbering, overlap);
    result.homes = ascending(A.context, A.local_rows(), static_cast<int>(numbering.before().size()));
    result.blocks = extract(fetched.pattern, result.rows, numbering.layout(), numbering.layout(),
                            columns_of_subdomain(A.context, numbering, fetched.pattern.columns));
  });
  return result;
}

}  // namespace spargo::detail
