#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <cstdint>
#include <spargo/core/hash.hpp>
#include <spargo/sparse/pattern.hpp>
#include <string_view>

namespace spargo::detail {

template <class T, class Device>
SPARGO_LAUNCHER std::uint32_t checksum(const Context<Device>& context, const Array<T, Device>& array) {
  const T* item = array.data();
  return reduce<std::uint32_t>(
      context, "spargo::checksum", array.size(), KOKKOS_LAMBDA(std::int64_t k) {
        return hash32(hash32(static_cast<std::uint32_t>(k)) + static_cast<std::uint32_t>(item[k]));
      });
}

/// A number that changes when the pattern on this rank does.
template <class Device, class Index, class Offset>
std::uint64_t fingerprint(const Pattern<Device, Index, Offset>& pattern) {
  std::uint64_t hash = hash64(checksum(pattern.context, pattern.offsets)) + checksum(pattern.context, pattern.indices);
  for (const GlobalIndex ghost : pattern.columns.ghosts()) hash = hash64(hash) + ghost;
  return hash;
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
