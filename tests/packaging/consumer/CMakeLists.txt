cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(ROUTE STREQUAL "find_package")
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
    FetchContent_Declare(spargo SOURCE_DIR ${SPARGO_SOURCE})
    FetchContent_MakeAvailable(spargo)
  endif()

  if(TARGET spargo-solve OR TARGET spargo-tests OR TARGET benchmarks)
    message(FATAL_ERROR "Spargo added its own programs to the enclosing project")
  endif()
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE spargo::spargo)
