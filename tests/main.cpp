#include <fmt/format.h>

#include <Kokkos_Core.hpp>
#include <catch2/catch_session.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
#include <catch2/reporters/catch_reporter_streaming_base.hpp>
#include <iostream>
#include <spargo/mpi/mpi.hpp>
#include <string>
#include <support/world.hpp>

namespace {

spargo::Communicator all_ranks;

/// For the ranks above 0: prints failures and nothing else.
class FailureReporter final : public Catch::StreamingReporterBase {
 public:
  using StreamingReporterBase::StreamingReporterBase;

  static std::string getDescription() { return "Failures only"; }  // NOLINT(readability-identifier-naming)

  void assertionEnded(const Catch::AssertionStats& stats) override {
    const Catch::AssertionResult& result = stats.assertionResult;
    if (result.isOk()) return;
    std::cerr << fmt::format("{}:{}: FAILED on rank {}: {} {}\n", result.getSourceInfo().file,
                             result.getSourceInfo().line, all_ranks.rank(), result.getExpandedExpression(),
                             std::string(result.getMessage()));
  }
};

}  // namespace

CATCH_REGISTER_REPORTER("failures", FailureReporter)

spargo::Communicator test::world() { return all_ranks; }

int main(int argc, char** argv) {
#ifdef SPARGO_HAS_MPI
  const spargo::mpi::Environment mpi(argc, argv);
  all_ranks = spargo::mpi::communicator(MPI_COMM_WORLD);
#endif
  const Kokkos::ScopeGuard kokkos(argc, argv);

  Catch::Session session;
  if (const int status = session.applyCommandLine(argc, argv); status != 0) return status;
  Catch::ConfigData settings = session.configData();
  // The seed sets the order of the tests, which all ranks must share.
  settings.rngSeed = static_cast<std::uint32_t>(all_ranks.gather_to_all(settings.rngSeed).front());
  if (all_ranks.rank() > 0) settings.reporterSpecifications = {{"failures", {}, {}, {}}};
  session.useConfigData(settings);

  const int status = static_cast<int>(all_ranks.max(session.run()));
  all_ranks = {};
  return status;
}
