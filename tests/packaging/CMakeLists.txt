foreach(case archive mirror-down wrong-hash nothing-left)
  add_test(NAME dependencies/${case} COMMAND ${CMAKE_COMMAND}
    -DCASE=${case} -DWORK=${CMAKE_CURRENT_BINARY_DIR}/${case} "-DGENERATOR=${CMAKE_GENERATOR}"
    -P ${CMAKE_CURRENT_SOURCE_DIR}/dependencies/run.cmake)
endforeach()

if(NOT SPARGO_INSTALL)
  return()
endif()

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/moved)
add_test(NAME packaging/install COMMAND ${CMAKE_COMMAND}
  -DBUILD=${PROJECT_BINARY_DIR} -DCONFIG=$<CONFIG> -DPREFIX=${prefix} -P ${CMAKE_CURRENT_SOURCE_DIR}/install.cmake)
set_tests_properties(packaging/install PROPERTIES FIXTURES_SETUP installed)

# What this build found on the system is not in the install, so the consumer is told where it is.
set(hints)
foreach(variable Kokkos_DIR KokkosKernels_DIR fmt_DIR METIS_INCLUDE_DIR METIS_LIBRARY MPI_CXX_COMPILER)
  if(${variable} AND NOT ${variable} MATCHES "pkgRedirects$")
    list(APPEND hints -D${variable}=${${variable}})
  endif()
endforeach()

foreach(route find_package add_subdirectory FetchContent)
  add_test(NAME packaging/${route} COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/consumer ${CMAKE_CURRENT_BINARY_DIR}/${route}
    --build-generator ${CMAKE_GENERATOR}
    --build-options --fresh -DROUTE=${route} -DSPARGO_SOURCE=${PROJECT_SOURCE_DIR} -DSPARGO_DEPENDENCIES=system
      -DCMAKE_PREFIX_PATH=${prefix} -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER} "-DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}"
      ${hints}
    --test-command consumer)
  set_tests_properties(packaging/${route} PROPERTIES
    FIXTURES_REQUIRED installed ENVIRONMENT "${spargo_test_environment}" TIMEOUT 300)
endforeach()
