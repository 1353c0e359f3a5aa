#pragma once

#include <spargo/direct/host_crs.hpp>
#include <spargo/parallel/star_forest.hpp>
#include <vector>

namespace spargo::detail {

/// A square matrix and its vectors, brought whole to rank 0. On one process nothing is copied. All is collective.
template <CrsMatrixType Matrix>
class Gathered {
  using Scalar = typename Matrix::scalar_type;
  using Device = typename Matrix::device_type;

 public:
  explicit Gathered(const Matrix& A) : is_serial_(A.communicator().is_serial()), whole_(A) {
    if (is_serial_) return;
    rows_ = all_on_rank_zero(A, A.local_rows());
    entries_ = all_on_rank_zero(A, A.values().size());
    whole_ = whole_pattern(A);
    vector_ = {A.context().pooled(), "spargo::direct::gathered", whole_.local_rows()};
    update(A);
  }

  /// Without rows on the other ranks.
  [[nodiscard]] const Matrix& matrix() const { return whole_; }

  void update(const Matrix& A) {
    if (is_serial_) {
      whole_ = A;
    } else {
      entries_.broadcast(A.values().data(), whole_.values().data());
    }
  }

  /// Has `solve(b, x)` work on whole vectors, where x may be b.
  template <class Solve>
  void on_whole_vectors(Scalar* b, Scalar* x, const Solve& solve) const {
    if (is_serial_) return solve(b, x);
    rows_.broadcast(b, vector_.data());
    solve(vector_.data(), vector_.data());
    rows_.reduce(vector_.data(), x, Replace{});
  }

 private:
  /// The forest in which rank 0 has a leaf for each of the `count` items of every rank.
  static StarForest<Device> all_on_rank_zero(const Matrix& A, std::int64_t count) {
    const Communicator& communicator = A.communicator();
    const std::vector<std::int64_t> counts = communicator.gather_to_all(count);
    std::vector<Root> roots;
    for (int rank = 0; communicator.rank() == 0 && rank < communicator.size(); ++rank) {
      for (std::int64_t index = 0; index < counts[rank]; ++index) roots.push_back({rank, index});
    }
    return {communicator, roots, A.context()};
  }

  static Matrix whole_pattern(const Matrix& A) {
    const std::int64_t entries = A.entries();
    if (entries > Layout::most_local_rows || A.rows() > Layout::most_local_rows)
      fail("Direct: {} rows with {} entries are too many for one rank. Use an iterative solver", A.rows(), entries);
    const HostLists own = host_crs(A).pattern;
    const IndexMap map = A.halo().host_map();
    std::vector<int> rows;  // each as its length and then its columns
    for (int i = 0; i < own.size(); ++i) {
      rows.push_back(static_cast<int>(own[i].size()));
      for (const int j : own[i]) rows.push_back(static_cast<int>(map.global(j)));
    }
    std::vector<typename Matrix::offset_type> offsets = {0};
    std::vector<typename Matrix::index_type> columns;
    for (const Message<int>& message : A.communicator().template deliver<int>({{0, std::move(rows)}})) {
      for (auto row = message.items.begin(); row != message.items.end(); row += 1 + *row) {
        columns.insert(columns.end(), row + 1, row + 1 + *row);
        offsets.push_back(static_cast<typename Matrix::offset_type>(columns.size()));
      }
    }
    const Context<Device> context = A.context().pooled();
    const Layout layout(offsets.size() - 1);
    return {layout,
            layout,
            to_device(context, "spargo::offsets", offsets),
            to_device(context, "spargo::indices", columns),
            Array<Scalar, Device>(context, "spargo::values", std::ssize(columns)),
            context};
  }

  bool is_serial_;
  Matrix whole_;
  StarForest<Device> rows_;
  StarForest<Device> entries_;
  Array<Scalar, Device> vector_;
};

}  // namespace spargo::detail
