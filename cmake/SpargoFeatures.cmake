# Optional features. Each one that is enabled and found is linked, and sets SPARGO_HAS_<package> in CMake and C++.

macro(spargo_feature package target)
  set(SPARGO_HAS_${package} OFF)
  if(SPARGO_ENABLE_${package})
    if(NOT TARGET ${target})
      find_package(${package} QUIET ${ARGN})
    endif()
    if(TARGET ${target})
      set(SPARGO_HAS_${package} ON)
      target_link_libraries(spargo INTERFACE ${target})
      target_compile_definitions(spargo INTERFACE SPARGO_HAS_${package})
    endif()
  endif()
endmacro()

set(MPI_CXX_SKIP_MPICXX ON CACHE BOOL "Leave out the MPI C++ bindings")
spargo_feature(MPI MPI::MPI_CXX COMPONENTS CXX)
spargo_feature(ZLIB ZLIB::ZLIB)
spargo_feature(METIS METIS::METIS)
spargo_feature(Eigen3 Eigen3::Eigen 3.4 CONFIG)

message(STATUS "Spargo ${PROJECT_VERSION}: MPI ${SPARGO_HAS_MPI}, zlib ${SPARGO_HAS_ZLIB}, METIS ${SPARGO_HAS_METIS}, "
               "Eigen ${SPARGO_HAS_Eigen3}")
