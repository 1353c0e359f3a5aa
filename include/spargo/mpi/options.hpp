#pragma once

namespace spargo::mpi {

/// How the exchanges of a star forest travel. All give the same results.
enum class Transport {
  requests,       ///< persistent point-to-point requests
  neighbourhood,  ///< neighbourhood collectives, on a graph communicator for each exchange
  shared_memory,  ///< shared-memory windows within a node, persistent requests between nodes
};

/// The same on all ranks.
struct Options {
  Transport transport = Transport::requests;  ///< of ghosts and off-rank contributions
  bool device_buffers = true;                 ///< hand device memory to an MPI that reports support for it
  int ranks_per_window = 0;             ///< cuts a node into groups that share memory, such as sockets; 0 does not
  int longest_setup_message = 1 << 30;  ///< in bytes; longer ones travel in pieces
};

}  // namespace spargo::mpi
