#include <catch2/catch_test_macros.hpp>
#include <set>
#include <string>
#include <support/tool_events.hpp>
#include <vector>

namespace support_tool_events_tests {

struct IdleKernel {
  KOKKOS_FUNCTION void operator()(int /*i*/) const {}
};

TEST_CASE("the listener to Kokkos Tools notices each kind of misconduct", "[support]") {
  const auto context = test::context_on_new_instance();
  const auto orderly = test::events_during(context, [&] {
    Kokkos::parallel_for("spargo::idle", Kokkos::RangePolicy<>(context.space(), 0, 1), IdleKernel());
    context.fence();
  });
  CHECK(orderly.kernels == 1);
  CHECK(orderly.unlabelled_kernels.empty());
  CHECK(orderly.stray_kernels.empty());
  CHECK(orderly.stray_fences.empty());
  CHECK(orderly.global_fences.empty());

  const auto unruly = test::events_during(context, [&] {
    Kokkos::parallel_for("idle", Kokkos::RangePolicy<>(0, 1), IdleKernel());
    Kokkos::fence("everything");
    const Kokkos::View<double*> view(Kokkos::view_alloc(Kokkos::WithoutInitializing, "view"), 1);
  });
  CHECK(unruly.unlabelled_kernels == std::set<std::string>{"idle"});
  CHECK(unruly.stray_kernels.contains("idle") == spargo::is_gpu<spargo::DefaultDevice>);
  CHECK(unruly.global_fences.contains("everything"));
  CHECK(unruly.allocations == std::vector<std::string>{"view"});
}

}  // namespace support_tool_events_tests
