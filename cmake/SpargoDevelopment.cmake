# Settings for Spargo's own programs. None of them reaches a project that uses the library.

option(SPARGO_BUILD_PROGRAMS "Build spargo-solve, the examples and the benchmarks" ON)
option(SPARGO_BUILD_TESTS "Build the tests, which need SPARGO_BUILD_PROGRAMS" ON)
option(SPARGO_UNITY_TESTS "Compile the tests as a few large sources, which is quicker from scratch" ON)
option(SPARGO_SANITIZE_TESTS "Give spargo-tests the address and undefined-behaviour sanitizers" OFF)
option(SPARGO_WERROR "Treat warnings in Spargo's own code as errors" OFF)

set(CMAKE_CXX_STANDARD 20 CACHE STRING "The C++ standard")
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

# Tests ask for more memory than there is, and MPI libraries keep some until the process ends.
set(spargo_sanitizer_environment UBSAN_OPTIONS=print_stacktrace=1
  ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=$<NOT:$<BOOL:${SPARGO_ENABLE_MPI}>>)

# Tests run side by side on machines with few cores, where pinned threads would collide.
set(spargo_test_environment OMP_NUM_THREADS=2 OMP_PROC_BIND=false ${spargo_sanitizer_environment})

# Lets Open MPI 4 and 5 run in a container: as root, and with more ranks than cores. Other MPIs ignore it.
set(spargo_mpi_environment
  OMPI_ALLOW_RUN_AS_ROOT=1
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMP_NUM_THREADS=1
  OMP_PROC_BIND=false
  ${spargo_sanitizer_environment})

# spargo_add_mpi_test(<name> <ranks> <program> <argument>...)
function(spargo_add_mpi_test name ranks program)
  add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
    $<TARGET_FILE:${program}> ${MPIEXEC_POSTFLAGS} ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${spargo_mpi_environment}" PROCESSORS ${ranks} TIMEOUT 600)
endfunction()

function(spargo_enable_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra)
  if(NOT Kokkos_ENABLE_CUDA)
    target_compile_options(${target} PRIVATE -Wpedantic -Wshadow $<$<BOOL:${SPARGO_WERROR}>:-Werror>)
  elseif(SPARGO_WERROR AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # The host compiler sees the code that nvcc generates, so only nvcc's gravest warning is made an error.
    target_compile_options(${target} PRIVATE "SHELL:--Werror cross-execution-space-call")
  endif()
endfunction()

# spargo_add_program(<name> <source>...) makes bin/<name>.
function(spargo_add_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE spargo::spargo)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  spargo_enable_warnings(${name})
endfunction()

# spargo_add_check(<name> <source>...) is a target that compiles its sources on request, as quickly as it can.
function(spargo_add_check name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(${name} PRIVATE spargo::spargo)
  spargo_enable_warnings(${name})
  if(NOT Kokkos_ENABLE_CUDA)
    target_compile_options(${name} PRIVATE -O0)
    target_precompile_headers(${name} PRIVATE <Kokkos_Core.hpp> <fmt/format.h>)
  endif()
endfunction()

# The program of some_file.cpp is called some-file.
function(spargo_program_name source result)
  cmake_path(GET source STEM name)
  string(REPLACE "_" "-" name ${name})
  set(${result} ${name} PARENT_SCOPE)
endfunction()
