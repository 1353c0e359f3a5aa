#pragma once

#include <Kokkos_Core.hpp>
#include <algorithm>
#include <map>
#include <memory>
#include <spargo/core/algorithms.hpp>
#include <spargo/core/communicator.hpp>
#include <spargo/parallel/mailbox.hpp>
#include <utility>
#include <vector>

namespace spargo {

/// A root: the element `index` of an array on `rank`.
struct Root {
  int rank = 0;
  std::int64_t index = 0;
};

/// Joins a leaf to its root in `StarForest::reduce` by adding it.
struct Add {
  template <class T>
  KOKKOS_FUNCTION T operator()(T root, const T& leaf) const {
    root += leaf;
    return root;
  }
};
/// Joins by overwriting the root.
struct Replace {
  template <class T>
  KOKKOS_FUNCTION T operator()(const T& /*root*/, const T& leaf) const {
    return leaf;
  }
};
/// Joins by keeping the larger.
struct Maximum {
  template <class T>
  KOKKOS_FUNCTION T operator()(const T& root, const T& leaf) const {
    return root < leaf ? leaf : root;
  }
};

/// Roots, and leaves on any rank that mirror them: the one way in which device data travels between ranks.
///
/// All calls are collective and take device pointers to trivially copyable items. Between a `begin` and its `end`
/// other kernels may run, but no other exchange of this forest. Copies share their buffers.
template <DeviceType Device = DefaultDevice>
class StarForest {
 public:
  /// The elements that one side packs or unpacks, in the order of its neighbours.
  struct Side {
    Neighbours neighbours;
    std::vector<std::int64_t> indices;
  };

  /// Without roots or leaves.
  StarForest() = default;

  /// Leaf k of this rank mirrors `roots[k]`. Only ranks that share a root exchange messages.
  StarForest(const Communicator& communicator, const std::vector<Root>& roots, const Context<Device>& context = {}) {
    communicator.collectively([&] {
      std::map<int, std::vector<std::int64_t>> leaves_of;
      for (std::size_t leaf = 0; leaf < roots.size(); ++leaf) {
        const auto [rank, index] = roots[leaf];
        if (rank < 0 || rank >= communicator.size() || index < 0) {
          fail("StarForest: leaf {} names root {} of rank {}, which cannot exist", leaf, index, rank);
        }
        leaves_of[rank].push_back(static_cast<std::int64_t>(leaf));
      }
      Side leaf_side;
      std::vector<Message<std::int64_t>> requests;
      for (const auto& [rank, leaves] : leaves_of) {
        append(leaf_side, rank, leaves);
        requests.push_back({rank, {}});
        for (const std::int64_t leaf : leaves) requests.back().items.push_back(roots[leaf].index);
      }
      Side root_side;
      for (const auto& [rank, indices] : communicator.deliver(std::move(requests))) append(root_side, rank, indices);
      state_ = std::make_shared<State>(context.pooled(), communicator, root_side, leaf_side);
    });
  }

  /// From two sides that already know of each other.
  StarForest(const Communicator& communicator, const Side& roots, const Side& leaves, const Context<Device>& context)
      : state_(std::make_shared<State>(context.pooled(), communicator, roots, leaves)) {}

  /// Starts copying each root to its leaves.
  template <class T>
  void broadcast_begin(const T* roots) const {
    if (state_) send(roots, state_->roots, mailbox(sizeof(T), true));
  }
  /// Waits for the roots, and writes the leaves.
  template <class T>
  void broadcast_end(T* leaves) const {
    if (state_) receive(mailbox(sizeof(T), true), state_->leaves, leaves, Replace{});
  }
  template <class T>
  void broadcast(const T* roots, T* leaves) const {
    broadcast_begin(roots);
    broadcast_end(leaves);
  }

  /// A broadcast of roots that are not stored: a kernel calls `root_value(index)` for those that are needed.
  template <class T, class RootValue>
  void broadcast_computed(const RootValue& root_value, T* leaves) const {
    if (!state_) return;
    detail::Mailbox<Device>& box = mailbox(sizeof(T), true);
    detail::pack(state_->context, root_value, state_->roots, box.template outgoing<T>());
    box.start();
    broadcast_end(leaves);
  }

  /// Starts joining the leaves into their roots, in the order of the ranks and so the same way in every run.
  template <class T>
  void reduce_begin(const T* leaves) const {
    if (state_) send(leaves, state_->leaves, mailbox(sizeof(T), false));
  }
  /// Waits for the leaves, and joins them.
  template <class T, class Join = Add>
  void reduce_end(T* roots, Join join = {}) const {
    if (state_) receive(mailbox(sizeof(T), false), state_->roots, roots, join);
  }
  template <class T, class Join = Add>
  void reduce(const T* leaves, T* roots, Join join = {}) const {
    reduce_begin(leaves);
    reduce_end(roots, join);
  }

  /// Makes the buffers for broadcasts of T now, so that the first one allocates nothing.
  template <class T>
  void prepare_broadcast() const {
    if (state_) mailbox(sizeof(T), true);
  }

  /// The same for reductions.
  template <class T>
  void prepare_reduce() const {
    if (state_) mailbox(sizeof(T), false);
  }

  /// Adds the elements that `side` exchanges with `rank`, which follows its earlier neighbours.
  static void append(Side& side, int rank, const std::vector<std::int64_t>& indices) {
    side.neighbours.add(rank, std::ssize(indices));
    side.indices.insert(side.indices.end(), indices.begin(), indices.end());
  }

 private:
  struct State {
    State(const Context<Device>& on, Communicator among, const Side& root_side, const Side& leaf_side)
        : context(on),
          communicator(std::move(among)),
          roots(on, root_side.neighbours, root_side.indices),
          leaves(on, leaf_side.neighbours, leaf_side.indices) {}

    Context<Device> context;
    Communicator communicator;
    detail::PackingList<Device> roots;
    detail::PackingList<Device> leaves;
    std::map<std::pair<std::size_t, bool>, detail::Mailbox<Device>> mailboxes;
  };

  detail::Mailbox<Device>& mailbox(std::size_t item_bytes, bool from_roots) const {
    const std::pair key(item_bytes, from_roots);
    if (const auto known = state_->mailboxes.find(key); known != state_->mailboxes.end()) return known->second;
    const auto& sender = from_roots ? state_->roots : state_->leaves;
    const auto& receiver = from_roots ? state_->leaves : state_->roots;
    state_->communicator.collectively([&] {
      state_->mailboxes.try_emplace(key, state_->context, state_->communicator, sender.neighbours, receiver.neighbours,
                                    item_bytes);
    });
    return state_->mailboxes.at(key);
  }

  template <class T>
  void send(const T* data, const detail::PackingList<Device>& list, detail::Mailbox<Device>& box) const {
    gather(state_->context, data, list.indices, box.template outgoing<T>());
    box.start();
  }

  template <class T, class Join>
  void receive(detail::Mailbox<Device>& box, const detail::PackingList<Device>& list, T* data, Join join) const {
    box.finish();
    detail::unpack(state_->context, box.template incoming<T>(), list, data, join);
  }

  std::shared_ptr<State> state_;
};

}  // namespace spargo
