#pragma once

#include <algorithm>
#include <memory>
#include <spargo/core/communicator.hpp>
#include <vector>

namespace test {

/// A channel on which each rank sends copies of a number to the next. Cut open, rank 0 only sends and can run ahead.
class Ring {
 public:
  explicit Ring(const spargo::Communicator& ranks, int items = 3, bool is_closed = true)
      : rank_(ranks.rank()),
        previous_((ranks.rank() + ranks.size() - 1) % ranks.size()),
        items_(items),
        receives_(is_closed || rank_ > 0),
        buffers_(std::make_shared<std::vector<int>>(2 * items)) {
    spargo::Route route;
    if (is_closed || rank_ + 1 < ranks.size()) route.to.add((rank_ + 1) % ranks.size(), items);
    if (receives_) route.from.add(previous_, items);
    route.item_bytes = sizeof(int);
    route.outgoing = reinterpret_cast<std::byte*>(buffers_->data());
    route.incoming = reinterpret_cast<std::byte*>(buffers_->data() + items);
    route.owner = buffers_;
    channel_ = ranks.network()->open(route);
  }

  void start(int number) {
    number_ = number;
    std::fill_n(buffers_->begin(), items_, 100 * number + rank_);
    channel_->start();
  }
  /// Whether the right numbers arrived.
  bool finish() {
    channel_->finish();
    return !receives_ || std::count(buffers_->begin() + items_, buffers_->end(), 100 * number_ + previous_) == items_;
  }
  bool pass(int number) {
    start(number);
    return finish();
  }
  [[nodiscard]] std::weak_ptr<void> buffers() const { return buffers_; }

 private:
  int rank_;
  int previous_;
  int items_;
  bool receives_;
  int number_ = 0;
  std::shared_ptr<std::vector<int>> buffers_;
  std::unique_ptr<spargo::Channel> channel_;
};

}  // namespace test
