foreach(case archive mirror-down wrong-hash nothing-left)
  add_test(NAME dependencies/${case} COMMAND ${CMAKE_COMMAND}
    -DCASE=${case} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${case} "-DGENERATOR=${CMAKE_GENERATOR}"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/dependencies/run.cmake)
endforeach()

if(NOT Kokkos_ENABLE_CUDA)  # nvcc words its messages in its own way
  add_library(misuse OBJECT EXCLUDE_FROM_ALL misuse.cpp)
  target_link_libraries(misuse PRIVATE spargo::spargo)
  add_test(NAME misuse COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/misuse.sh ${PROJECT_BINARY_DIR})
endif()

if(NOT SPARGO_INSTALL)
  return()
endif()

# What this build found on the system is not in the install, so the consumer is told where it is.
set(hints)
foreach(variable Kokkos_DIR KokkosKernels_DIR fmt_DIR METIS_INCLUDE_DIR METIS_LIBRARY MPI_CXX_COMPILER)
  if(${variable} AND NOT ${variable} MATCHES "pkgRedirects$")
    list(APPEND hints -D${variable}=${${variable}})
  endif()
endforeach()

set(routes find_package archive add_subdirectory)
find_package(Git QUIET)
if(Git_FOUND)
  list(APPEND routes FetchContent)
endif()
foreach(route IN LISTS routes)
  add_test(NAME packaging/${route} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/consume.sh
    ${PROJECT_BINARY_DIR} ${route} ${CMAKE_CURRENT_SOURCE_DIR}/consumer -G ${CMAKE_GENERATOR}
    -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}" ${hints})
  set_tests_properties(packaging/${route} PROPERTIES ENVIRONMENT "${spargo_test_environment}" TIMEOUT 300)
endforeach()
