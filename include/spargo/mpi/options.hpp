#pragma once

namespace spargo::mpi {

/// How the exchanges of a star forest travel. All give the same results.
enum class Transport {
  requests,       ///< persistent point-to-point requests
  neighbourhood,  ///< neighbourhood collectives on a graph communicator
  shared_memory,  ///< shared-memory windows within a node, persistent requests between nodes
};

/// The same on all ranks.
struct Options {
  Transport transport = Transport::requests;
};

}  // namespace spargo::mpi
