#pragma once

#ifdef SPARGO_HAS_MPI

#include <mpi.h>

#include <memory>
#include <spargo/core/communicator.hpp>
#include <spargo/mpi/network.hpp>
#include <spargo/mpi/options.hpp>

namespace spargo::mpi {

/// Starts MPI, for calls from the main thread, and ends it. Does neither if MPI is running already.
class Environment {
 public:
  Environment(int& argc, char**& argv) {
    int is_running = 0;
    MPI_Initialized(&is_running);
    owns_mpi_ = is_running == 0;
    int provided = 0;
    if (owns_mpi_) MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  }
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;
  ~Environment() {
    if (owns_mpi_) MPI_Finalize();
  }

 private:
  bool owns_mpi_ = false;
};

/// The ranks of any intracommunicator. The library works on a duplicate, which its last user frees. Collective.
inline Communicator communicator(MPI_Comm ranks, Options options = {}) {
  return Communicator(std::make_shared<detail::MpiNetwork>(ranks, options));
}

}  // namespace spargo::mpi

#endif
