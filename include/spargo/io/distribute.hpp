#pragma once

#include <cstdint>
#include <spargo/core/communicator.hpp>
#include <spargo/io/contents.hpp>
#include <spargo/parallel/layout.hpp>
#include <utility>
#include <vector>

// Moves rows between rank 0, which reads and writes files, and their owners. Everything here is collective.

namespace spargo::detail {

/// Gives each rank the items of rank 0's `whole` from `range(rank).first` up to `range(rank).second`.
template <class List, class Range>
List scatter(const Communicator& communicator, const List& whole, const Range& range) {
  std::vector<Message<typename List::value_type>> messages;
  for (int rank = 0; communicator.rank() == 0 && rank < communicator.size(); ++rank) {
    const auto [begin, end] = range(rank);
    messages.push_back({rank, {whole.begin() + begin, whole.begin() + end}});
  }
  const auto arrived = communicator.deliver(std::move(messages));
  return arrived.empty() ? List() : List(arrived.front().items.begin(), arrived.front().items.end());
}

/// Rank 0's list.
template <class List>
List broadcast(const Communicator& communicator, const List& list) {
  return scatter(communicator, list, [&](int) { return std::pair(0, std::ssize(list)); });
}

/// On rank 0, the parts of all ranks in their order.
template <class T>
Bulk<T> gather(const Communicator& communicator, Bulk<T> part) {
  if (communicator.is_serial()) return part;
  Bulk<T> whole;
  for (const Message<T>& message : communicator.deliver<T>({{0, {part.begin(), part.end()}}})) {
    whole.insert(whole.end(), message.items.begin(), message.items.end());
  }
  return whole;
}

/// `start(rank)` is the first of a rank's values. Every rank must know `whole.is_complex`.
template <class Start>
FileValues scatter_values(const Communicator& communicator, const FileValues& whole, const Start& start) {
  const auto range = [&](int rank) { return std::pair(start(rank) * whole.width(), start(rank + 1) * whole.width()); };
  return {whole.is_complex, scatter(communicator, whole.parts, range)};
}

inline FileValues scatter_rows(const FileValues& whole, const Layout& rows) {
  return scatter_values(rows.communicator(), whole, [&](int rank) { return rows.start(rank); });
}

inline FileMatrix scatter_rows(const FileMatrix& whole, const Layout& rows) {
  const Communicator& communicator = rows.communicator();
  const auto start = [&](int rank) { return whole.offsets[rows.start(rank)]; };
  FileMatrix part{
      whole.columns,
      scatter(communicator, whole.offsets,
              [&](int rank) { return std::pair(rows.start(rank), rows.start(rank + 1) + 1); }),
      scatter(communicator, whole.indices, [&](int rank) { return std::pair(start(rank), start(rank + 1)); }),
      scatter_values(communicator, whole.values, start)};
  const std::int64_t first = part.offsets.front();
  for (std::int64_t& offset : part.offsets) offset -= first;
  return part;
}

inline FileValues gather_rows(const Communicator& communicator, FileValues part) {
  return {part.is_complex, gather(communicator, std::move(part.parts))};
}

inline FileMatrix gather_rows(const Communicator& communicator, FileMatrix part) {
  Bulk<std::int64_t> lengths;
  for (GlobalIndex i = 0; i < part.rows(); ++i) lengths.push_back(part.offsets[i + 1] - part.offsets[i]);
  FileMatrix whole{.columns = part.columns,
                   .indices = gather(communicator, std::move(part.indices)),
                   .values = gather_rows(communicator, std::move(part.values))};
  for (const std::int64_t length : gather(communicator, std::move(lengths))) {
    whole.offsets.push_back(whole.entries() + length);
  }
  return whole;
}

}  // namespace spargo::detail
