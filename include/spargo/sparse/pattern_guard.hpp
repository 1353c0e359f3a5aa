#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/core/hash.hpp>
#include <spargo/sparse/pattern.hpp>
#include <string_view>

namespace spargo::detail {

/// A number that changes when the pattern on this rank does.
template <class Device, class Index, class Offset>
std::uint64_t fingerprint(const Pattern<Device, Index, Offset>& pattern) {
  const Offset* offset = pattern.offsets.data();
  const Index* column = pattern.indices.data();
  const IndexMap map = pattern.columns.map();
  const int rows = pattern.local_rows();
  const std::int64_t entries = pattern.entries();
  return reduce<std::uint64_t>(
      pattern.context, "spargo::fingerprint", std::max<std::int64_t>(entries, rows), KOKKOS_LAMBDA(std::int64_t k) {
        const std::uint64_t j = k < entries ? map.global(static_cast<int>(column[k])) : 0;
        const std::uint64_t end = k < rows ? offset[k + 1] : 0;
        return hash64((j * 0x9e3779b97f4a7c15ULL + end) * 0xbf58476d1ce4e5b9ULL + k);
      });
}

/// Remembers a pattern, so that an update can refuse another one.
class PatternGuard {
 public:
  PatternGuard() = default;
  template <class Pattern>
  explicit PatternGuard(const Pattern& pattern)
      : rows_(pattern.rows), entries_(pattern.entries()), hash_(fingerprint(pattern)) {}

  /// Collective.
  template <class Pattern>
  void require_same(const Pattern& pattern, std::string_view who) const {
    const bool is_same = pattern.rows == rows_ && pattern.entries() == entries_ && fingerprint(pattern) == hash_;
    if (rows_.communicator().any(!is_same)) {
      fail("{}: the pattern of the matrix has changed. An update takes new values only; construct a new object", who);
    }
  }

 private:
  Layout rows_;
  std::int64_t entries_ = 0;
  std::uint64_t hash_ = 0;
};

/// Throws unless `pattern` is the very one that a symbolic phase made. The same on all ranks that pass the same object.
template <class Pattern>
void require_made_by(const Pattern& made, const Pattern& pattern, std::string_view who) {
  if (made.offsets.data() != pattern.offsets.data())
    fail("{}: the matrix to overwrite must be one that it returned", who);
}

/// Throws, on every rank, if a numeric phase would write over the values that it reads.
template <class Matrix>
void require_distinct(const Matrix& input, const Matrix& output, std::string_view who) {
  if (input.communicator().any(!input.values().empty() && input.values().data() == output.values().data())) {
    fail("{}: the result cannot overwrite a matrix that it is computed from", who);
  }
}

}  // namespace spargo::detail
