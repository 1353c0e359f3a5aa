cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

set(PROGRAM main.cpp CACHE STRING "The source to build and run")

if(ROUTE MATCHES "find_package|archive")
  find_package(spargo 0.1 REQUIRED)
else()
  # This parent has Kokkos already, and Spargo must use its targets: it can neither find nor fetch others.
  find_package(Kokkos REQUIRED)
  find_package(KokkosKernels REQUIRED)
  set(CMAKE_DISABLE_FIND_PACKAGE_Kokkos ON)
  set(CMAKE_DISABLE_FIND_PACKAGE_KokkosKernels ON)

  if(ROUTE STREQUAL "add_subdirectory")
    add_subdirectory(${SPARGO_SOURCE} spargo)
  else()
    include(FetchContent)
    FetchContent_Declare(spargo GIT_REPOSITORY file://${SPARGO_SOURCE} GIT_TAG main)
    FetchContent_MakeAvailable(spargo)
  endif()

  if(TARGET spargo-solve OR TARGET spargo-tests OR TARGET benchmarks)
    message(FATAL_ERROR "Spargo added its own programs to the enclosing project")
  endif()
endif()

add_executable(consumer ${PROGRAM})
target_link_libraries(consumer PRIVATE spargo::spargo)
enable_testing()
add_test(NAME consumer COMMAND consumer)
