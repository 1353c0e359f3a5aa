#pragma once

#include <spargo/mpi/mpi.hpp>
#include <support/world.hpp>
#include <vector>

namespace test {

/// All ranks, once for each transport. Windows of two ranks stand in for several nodes.
inline std::vector<spargo::Communicator> worlds() {
  std::vector<spargo::Communicator> all = {world()};
#ifdef SPARGO_HAS_MPI
  using spargo::mpi::communicator;
  using spargo::mpi::Transport;
  all.push_back(communicator(MPI_COMM_WORLD, {.transport = Transport::neighbourhood}));
  all.push_back(communicator(MPI_COMM_WORLD, {.transport = Transport::shared_memory}));
  all.push_back(communicator(MPI_COMM_WORLD, {.transport = Transport::shared_memory, .ranks_per_window = 2}));
#endif
  return all;
}

}  // namespace test
