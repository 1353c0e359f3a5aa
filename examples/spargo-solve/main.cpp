// Solves a system from a file or from the gallery. docs/command-line.md is the manual.

#include <fmt/format.h>

#include <Kokkos_Core.hpp>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <spargo/mpi/mpi.hpp>
#include <string>

#include "run.hpp"

namespace program {
namespace {

/// For what the user has left unset. The binding is OpenMP's own default, which Kokkos warns of unless it is spelled
/// out. Ranks get one thread each, since each would otherwise start as many as the machine has cores.
void choose_thread_defaults(int ranks) {
  setenv("OMP_PROC_BIND", std::getenv("OMP_PLACES") != nullptr ? "true" : "false", /*overwrite=*/0);
  if (ranks > 1 && std::getenv("OMP_NUM_THREADS") == nullptr) setenv("KOKKOS_NUM_THREADS", "1", /*overwrite=*/0);
}

void print(const spargo::Communicator& ranks, const std::string& text) {
  ranks.collectively([&] {
    if (ranks.rank() == 0 && (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0)) {
      spargo::fail("cannot write the report: {}", std::strerror(errno));
    }
  });
}

ExitStatus follow(const Settings& settings, const spargo::Communicator& ranks) {
  if (!settings.help.empty()) {
    print(ranks, settings.help);
    return ExitStatus::success;
  }
  choose_thread_defaults(ranks.size());
  const Kokkos::ScopeGuard kokkos;
  Report report;
  const ExitStatus status = ranks.collectively([&] {
    Progress progress(ranks.rank() == 0, settings.monitor);
    progress.stage(settings.problem.empty() ? "reading" : "building the problem");
    Input input = load_input(settings, ranks);
    return input.is_complex() ? run<Kokkos::complex<double>>(input, settings, progress, report)
                              : run<double>(input, settings, progress, report);
  });
  print(ranks, settings.json ? report.json() : report.table());
  return status;
}

}  // namespace
}  // namespace program

int main(int argc, char** argv) {
#ifdef SPARGO_HAS_MPI
  const spargo::mpi::Environment environment(argc, argv);
  const spargo::Communicator ranks = spargo::mpi::communicator(MPI_COMM_WORLD);
#else
  const spargo::Communicator ranks;
#endif
  try {
    return static_cast<int>(program::follow(program::parse_command_line(argc, argv), ranks));
  } catch (const std::exception& error) {
    if (ranks.rank() == 0) fmt::print(stderr, "spargo-solve: {}\n", error.what());
    return static_cast<int>(program::ExitStatus::bad_input);
  }
}
