// Solves a system from a file or from the gallery. docs/command-line.md is the manual.

#include <fmt/format.h>

#include <Kokkos_Core.hpp>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <spargo/io/output_file.hpp>
#include <spargo/mpi/mpi.hpp>
#include <string>

#include "page.hpp"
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

void write_file(const std::string& name, const std::string& text) {
  spargo::detail::OutputFile file(name);
  file.write(text);
  file.commit();
}

ExitStatus follow(const Settings& settings, const spargo::Communicator& ranks) {
  print(ranks, settings.help);  // before Kokkos, which ends the program if its device is missing
  choose_thread_defaults(ranks.size());
  const Kokkos::ScopeGuard kokkos;
  if (!settings.help.empty()) {
    print(ranks, solver_help());
    return ExitStatus::success;
  }
  check(settings);
  Findings findings;
  const ExitStatus status = ranks.collectively([&] {
    Progress progress(ranks.rank() == 0, settings.monitor);
    progress.stage(settings.problem.empty() ? "reading" : "building the problem");
    Input input = load_input(settings, ranks);
    return input.is_complex() ? run<Kokkos::complex<double>>(input, settings, progress, findings)
                              : run<double>(input, settings, progress, findings);
  });
  ranks.collectively([&] {
    if (ranks.rank() != 0) return;
    if (!settings.stacks.empty()) write_file(settings.stacks, folded_stacks(findings.profile));
    if (!settings.page.empty()) write_file(settings.page, html_page(findings));
  });
  const Report report = full_report(findings, settings);
  print(ranks, settings.json ? report.json() + '\n' : report.table());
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
    return static_cast<int>(program::follow(program::parse_command_line(argc, argv, ranks), ranks));
  } catch (const std::exception& error) {
    if (ranks.rank() == 0) fmt::print(stderr, "spargo-solve: {}\n", error.what());
    return static_cast<int>(program::ExitStatus::bad_input);
  }
}
