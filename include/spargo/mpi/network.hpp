#pragma once

#ifdef SPARGO_HAS_MPI

#include <mpi.h>

#include <spargo/core/communicator.hpp>
#include <spargo/core/error.hpp>
#include <spargo/mpi/options.hpp>
#include <string>

namespace spargo::mpi::detail {

class RequestChannel final : public Channel {
 public:
  RequestChannel(MPI_Comm comm, Route route) : comm_(comm), route_(std::move(route)) {}
  void start() override {
    const auto post = [&](const Neighbours& side, std::byte* data, auto call) {
      for (std::size_t k = 0; k < side.ranks.size(); ++k) {
        const auto bytes = static_cast<int>((side.offsets[k + 1] - side.offsets[k]) * route_.item_bytes);
        call(data + side.offsets[k] * route_.item_bytes, bytes, MPI_BYTE, side.ranks[k], 2, comm_,
             &requests_.emplace_back());
      }
    };
    post(route_.from, route_.incoming, MPI_Irecv);
    post(route_.to, route_.outgoing, MPI_Isend);
  }
  void finish() override {
    MPI_Waitall(static_cast<int>(requests_.size()), requests_.data(), MPI_STATUSES_IGNORE);
    requests_.clear();
  }

 private:
  MPI_Comm comm_;
  Route route_;
  std::vector<MPI_Request> requests_;
};

class MpiNetwork final : public Network {
 public:
  MpiNetwork(MPI_Comm ranks, Options /*options*/) {
    MPI_Comm_dup(ranks, &comm_);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
  }
  ~MpiNetwork() override {
    int is_over = 0;
    MPI_Finalized(&is_over);
    if (is_over == 0) MPI_Comm_free(&comm_);
  }
  [[nodiscard]] int rank() const override { return rank_; }
  [[nodiscard]] int size() const override { return size_; }
  [[nodiscard]] bool takes_device_buffers() const override { return false; }
  void sum(std::span<double> values) override {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_SUM, comm_);
  }
  void max(std::span<double> values) override {
    MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_DOUBLE, MPI_MAX, comm_);
  }
  std::vector<std::int64_t> gather_to_all(std::int64_t value) override {
    std::vector<std::int64_t> all(size_);
    MPI_Allgather(&value, 1, MPI_INT64_T, all.data(), 1, MPI_INT64_T, comm_);
    return all;
  }
  std::vector<Message<std::byte>> deliver(std::vector<Message<std::byte>> messages) override {
    tag_ = 1 - tag_;
    std::vector<MPI_Request> sends;
    for (auto& [rank, items] : messages) {
      MPI_Issend(items.data(), static_cast<int>(items.size()), MPI_BYTE, rank, tag_, comm_, &sends.emplace_back());
    }
    std::vector<Message<std::byte>> arrivals;
    MPI_Request barrier = MPI_REQUEST_NULL;
    for (int is_done = 0; is_done == 0;) {
      int flag = 0;
      MPI_Status status;
      MPI_Iprobe(MPI_ANY_SOURCE, tag_, comm_, &flag, &status);
      if (flag != 0) {
        int bytes = 0;
        MPI_Get_count(&status, MPI_BYTE, &bytes);
        arrivals.push_back({status.MPI_SOURCE, std::vector<std::byte>(bytes)});
        MPI_Recv(arrivals.back().items.data(), bytes, MPI_BYTE, status.MPI_SOURCE, tag_, comm_, MPI_STATUS_IGNORE);
      }
      if (barrier != MPI_REQUEST_NULL) {
        MPI_Test(&barrier, &is_done, MPI_STATUS_IGNORE);
      } else {
        MPI_Testall(static_cast<int>(sends.size()), sends.data(), &flag, MPI_STATUSES_IGNORE);
        if (flag != 0) MPI_Ibarrier(comm_, &barrier);
      }
    }
    std::sort(arrivals.begin(), arrivals.end(), [](const auto& a, const auto& b) { return a.rank < b.rank; });
    return arrivals;
  }
  std::unique_ptr<Channel> open(Route route) override {
    return std::make_unique<RequestChannel>(comm_, std::move(route));
  }
  void collectively(const std::function<void()>& work) override {
    std::string message;
    int first = size_;
    try {
      work();
    } catch (const std::exception& error) {
      message = error.what();
      first = rank_;
    }
    MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm_);
    if (first == size_) return;
    message.resize(1024);
    MPI_Bcast(message.data(), 1024, MPI_CHAR, first, comm_);
    throw Error(message.c_str());
  }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
  int rank_ = 0;
  int size_ = 1;
  int tag_ = 0;
};

}  // namespace spargo::mpi::detail

#endif
