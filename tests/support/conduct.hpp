#pragma once

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_container_properties.hpp>
#include <set>
#include <string>
#include <support/tool_events.hpp>

namespace test {

/// Runs `solve()` twice. All kernels must be labelled and on the instance of `context`, and the second run must not
/// allocate, nor wait for anything but that instance.
template <class Solve>
void check_conduct(const spargo::Context<>& context, const Solve& solve) {
  const std::set<std::string> none;
  const ToolEvents first = events_during(context, solve);
  const ToolEvents again = events_during(context, solve);
  for (const ToolEvents& events : {first, again}) {
    CHECK(events.unlabelled_kernels == none);
    CHECK(events.stray_kernels == none);
  }
  CHECK(again.kernels > 0);
  CHECK_THAT(again.allocations, Catch::Matchers::IsEmpty());
  CHECK(again.global_fences == none);
  CHECK(again.stray_fences == none);
}

}  // namespace test
