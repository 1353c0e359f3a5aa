#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_floating_point.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <spargo/runtime/profile.hpp>
#include <spargo/sparse/sliced_matrix.hpp>
#include <sstream>
#include <string>
#include <support/host_matrix.hpp>
#include <thread>
#include <vector>

namespace runtime_profile_tests {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::WithinAbs;
using spargo::Profile;
using spargo::ProfileEvent;
using spargo::Region;

/// The row with this stack or name; without calls if there is none.
ProfileEvent profile_row(const std::vector<ProfileEvent>& rows, const std::string& key) {
  const auto row = std::ranges::find(rows, key, &ProfileEvent::stack);
  return row != rows.end() ? *row : ProfileEvent{};
}

void visit_profiled_levels(const spargo::Vector<double>& x, int level) {  // NOLINT(misc-no-recursion)
  const Region region("cycle", level);
  spargo::fill(x, 1);
  for (int visit = 0; visit < 2 && level < 2; ++visit) visit_profiled_levels(x, level + 1);
}

TEST_CASE("a profile counts calls, bytes, messages and reductions", "[profile][ranks]") {
  constexpr int n = 400;
  const int ranks = test::world().size();
  const auto A = test::on_device(test::laplacian_1d(n));
  const spargo::SlicedMatrix sliced(A);
  const spargo::Vector<double> x(A.row_layout());
  const spargo::Vector<double> y(A.row_layout());
  A.apply(x, y);

  Profile profile;
  for (int k = 0; k < 3; ++k) {
    const Region region("step");
    A.apply(x, y);
    spargo::axpy(2, x, y);
    static_cast<void>(spargo::dot(x, y));
  }
  {
    const Region region("slices");
    sliced.apply(x, y);
  }
  {
    const Region region("unstated");
    A.multiply_rows("spargo::multiply", x, spargo::detail::StoreProduct<double>{y.data()});
  }
  const spargo::ProfileReport report = profile.report(test::world());

  const ProfileEvent step = profile_row(report.tree, "total;step");
  const int product_bytes = (3 * n - 2) * 12 + (n + ranks) * 4 + 2 * n * 8;
  CHECK(step.calls == 3);
  CHECK(profile_row(report.tree, "total;step;spargo::multiply").bytes == 3 * product_bytes);
  CHECK(step.bytes == 3 * (product_bytes + 3 * n * 8 + 2 * n * 8));
  CHECK(step.messages == 3 * 2 * (ranks - 1));
  CHECK(step.message_bytes == 8 * step.messages);
  CHECK(step.reductions == 3);
  CHECK(step.bandwidth().has_value());
  CHECK(profile_row(report.events, "slices").bytes == test::world().sum(sliced.local_bytes()) + 2 * n * 8);
  CHECK(profile_row(report.events, "unstated").calls == 1);
  CHECK_FALSE(profile_row(report.events, "unstated").bandwidth().has_value());
  CHECK(profile_row(report.events, "spargo::multiply").counted_share() < 1);
}

TEST_CASE("a profile joins ranks that did different things", "[profile][ranks]") {
  const int ranks = test::world().size();
  Profile profile;
  if (test::world().rank() == ranks - 1) {
    const Region outer("last; alone");
    const Region inner("inner");
    const spargo::Vector<double> x(1000);
  }
  const spargo::ProfileReport report = profile.report(test::world());
  CHECK_THAT(profile_row(report.tree, "total;last, alone;inner").imbalance(), WithinAbs(ranks, 1e-9));
  CHECK(report.tree.front().name == "total");
  CHECK(report.events.front().name == "total");
  CHECK_THAT(to_string(report, 0), ContainsSubstring("last, alone"));

  double microseconds = 0;
  std::istringstream lines(folded_stacks(report));
  for (std::string line; std::getline(lines, line);) microseconds += std::stod(line.substr(line.rfind(' ')));
  CHECK_THAT(microseconds, WithinAbs(1e6 * report.tree.front().mean_seconds, static_cast<double>(report.tree.size())));
}

TEST_CASE("a level of a profile leaves out the levels below it", "[profile]") {
  const spargo::Vector<double> x(10);
  Profile profile;
  visit_profiled_levels(x, 0);
  const spargo::ProfileReport report = profile.report();
  REQUIRE(report.levels.size() == 3);
  for (int level = 0; level < 3; ++level) {
    CHECK(report.levels[level].name == fmt::format("cycle, level {}", level));
    CHECK(report.levels[level].calls == 1 << level);
    CHECK(report.levels[level].bytes == 80 << level);
  }
  CHECK(profile_row(report.tree, "total;cycle, level 0").bytes == 7 * 80);
}

TEST_CASE("a profile follows memory and copies", "[profile]") {
  spargo::Vector<double> older(50000);
  Profile profile;
  older = {};
  for (const int size : {100000, 1000}) {
    const Region region(size > 1000 ? "large" : "small");
    static_cast<void>(to_host(spargo::Vector<double>(size)));
  }
  const spargo::ProfileReport report = profile.report();
  constexpr int copies = spargo::is_gpu<spargo::DefaultDevice> ? 1 : 0;
  const ProfileEvent small = profile_row(report.events, "small");
  CHECK_THAT(static_cast<double>(small.peak_bytes), WithinAbs(8000, 512));  // Kokkos may add its header
  CHECK_THAT(static_cast<double>(report.events.front().peak_bytes), WithinAbs(800000, 512));
  CHECK(small.copies == copies);
  CHECK(small.copy_bytes == copies * 8000);
}

TEST_CASE("a profile shares Kokkos Tools with the user's tool", "[profile]") {
  namespace tools = Kokkos::Tools::Experimental;
  static int depth = 0;  // callbacks cannot capture
  static int regions = 0;
  regions = 0;
  const tools::EventSet before = tools::get_callbacks();
  tools::set_push_region_callback([](const char*) { ++depth, ++regions; });
  tools::set_pop_region_callback([] { --depth; });

  Kokkos::Profiling::pushRegion("older than the profile");
  Profile profile;
  CHECK_THROWS_WITH(Profile(), ContainsSubstring("another profile"));
  Kokkos::Profiling::popRegion();
  { const Region region("seen by both"); }
  std::thread([] { const Region region("on another thread"); }).join();
  const spargo::ProfileReport report = profile.report();
  { const Region region("after the profile"); }

  CHECK(regions == 4);
  CHECK(depth == 0);
  CHECK(report.tree.size() == 2);
  CHECK(profile_row(report.tree, "total;seen by both").calls == 1);
  CHECK(tools::get_callbacks().begin_parallel_for == before.begin_parallel_for);
  tools::set_callbacks(before);
}

}  // namespace runtime_profile_tests
