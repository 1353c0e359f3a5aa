#pragma once

#include <spargo/core/communicator.hpp>
#include <utility>

namespace spargo::detail {

/// The ranks of a communicator, in groups of consecutive ones. The last group may be smaller.
class RankGroups {
 public:
  /// Collective.
  RankGroups(Communicator all, int size) : all_(std::move(all)), are_alone_(size == 1 || all_.is_serial()) {
    if (!are_alone_) own_ = all_.split(all_.rank() / size);
  }

  /// The group of this rank.
  [[nodiscard]] const Communicator& own() const { return own_; }

  /// Runs `work`, which communicates within `own()` only. If it throws, it does so in the whole group. Collective.
  template <class Work>
  void run(const Work& work) const {
    // A wait within a group would not hear of a failure before `work`; this reduction shows that there was none.
    if (!are_alone_) static_cast<void>(all_.any(false));
    own_.collectively(work);
  }

 private:
  Communicator all_;
  Communicator own_;
  bool are_alone_;
};

}  // namespace spargo::detail
