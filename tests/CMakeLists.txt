spargo_require(Catch2 3 Catch2::Catch2)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^packaging/")
spargo_add_program(spargo-tests ${sources})
target_include_directories(spargo-tests PRIVATE .)
target_link_libraries(spargo-tests PRIVATE Catch2::Catch2)
if(NOT Kokkos_ENABLE_CUDA)  # nvcc takes one -O only
  target_compile_options(spargo-tests PRIVATE $<$<CONFIG:Release>:-O1>)  # compiling outlasts running
endif()

add_test(NAME unit COMMAND spargo-tests)
set_tests_properties(unit PROPERTIES ENVIRONMENT "${spargo_test_environment}" TIMEOUT 900)

# Lets Open MPI 4 and 5 run in a container: as root, and with more ranks than cores. Other MPIs ignore it.
set(mpi_environment
  OMPI_ALLOW_RUN_AS_ROOT=1
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_hwloc_base_binding_policy=none
  OMPI_MCA_mpi_yield_when_idle=1
  OMPI_MCA_rmaps_base_oversubscribe=1
  PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMP_NUM_THREADS=1
  OMP_PROC_BIND=false)

if(SPARGO_HAS_MPI)
  foreach(ranks 2 3 4)
    add_test(NAME ranks/${ranks} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} ${MPIEXEC_PREFLAGS}
      $<TARGET_FILE:spargo-tests> ${MPIEXEC_POSTFLAGS} "[ranks]")
    set_tests_properties(ranks/${ranks} PROPERTIES ENVIRONMENT "${mpi_environment}" PROCESSORS ${ranks} TIMEOUT 300)
  endforeach()
  set(launcher ${MPIEXEC_EXECUTABLE})
endif()

file(GLOB scripts CONFIGURE_DEPENDS programs/*.sh)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME programs/${name} COMMAND bash ${script} $<TARGET_FILE:spargo-solve> ${launcher})
  set_tests_properties(programs/${name} PROPERTIES ENVIRONMENT "${mpi_environment}" TIMEOUT 600)
endforeach()

# The `headers` target compiles each header as the only line of a source file.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
add_library(headers OBJECT EXCLUDE_FROM_ALL)
target_link_libraries(headers PRIVATE spargo::spargo)
target_compile_options(headers PRIVATE -fsyntax-only)
spargo_enable_warnings(headers)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT include/${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(headers PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/include/${header}.cpp)
endforeach()

add_subdirectory(packaging)
