# One program a file. They take long to compile, so only the `benchmarks` target builds them.
add_custom_target(benchmarks)

if(Kokkos_ENABLE_CUDA)
  find_package(CUDAToolkit REQUIRED)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  spargo_program_name(${source} name)
  spargo_add_program(bench-${name} EXCLUDE_FROM_ALL ${source})
  add_dependencies(benchmarks bench-${name})
  target_link_libraries(bench-${name} PRIVATE CLI11::CLI11)
  target_include_directories(bench-${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)  # for the matrices that they share
  if(Kokkos_ENABLE_CUDA)
    target_link_libraries(bench-${name} PRIVATE CUDA::cusparse CUDA::cusolver)
    target_compile_definitions(bench-${name} PRIVATE SPARGO_HAS_CUSPARSE)
  endif()
endforeach()

# Shows quickly that they all compile.
spargo_add_check(benchmark-objects ${sources})
target_link_libraries(benchmark-objects PRIVATE CLI11::CLI11)
target_include_directories(benchmark-objects PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_target_properties(benchmark-objects PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
# After fmt's pragmas, GCC 12 rejects Eigen's intrinsics at -O0.
target_compile_definitions(benchmark-objects PRIVATE EIGEN_DONT_VECTORIZE)
