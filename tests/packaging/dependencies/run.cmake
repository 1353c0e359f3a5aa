# Configures the project beside this file against a stand-in archive and a stand-in micromamba, without a network.
cmake_minimum_required(VERSION 3.25)

set(ENV{PATH} "${CMAKE_CURRENT_LIST_DIR}/bin:$ENV{PATH}")
file(REMOVE_RECURSE ${WORK})
file(WRITE ${WORK}/release/CMakeLists.txt [[
add_library(CLI11 INTERFACE)
add_library(CLI11::CLI11 ALIAS CLI11)
set_target_properties(CLI11 PROPERTIES ORIGIN archive)
]])
set(archive ${WORK}/release.tar.gz)
execute_process(COMMAND ${CMAKE_COMMAND} -E tar czf ${archive} release WORKING_DIRECTORY ${WORK})
file(SHA256 ${archive} sha256)

# Configures a new build tree in `mode`; it must end with `status` and print `pattern`.
function(expect mode status pattern)
  file(REMOVE_RECURSE ${WORK}/build)
  execute_process(RESULT_VARIABLE result OUTPUT_VARIABLE output ERROR_VARIABLE output
    COMMAND ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR} -B ${WORK}/build -G ${GENERATOR}
      -DSPARGO_DEPENDENCIES=${mode} -DSPARGO_DOWNLOAD_DIR=${WORK}/downloads
      -DSPARGO_CLI11_URL=file://${archive} -DSPARGO_CLI11_SHA256=${sha256})
  if(NOT result EQUAL status OR NOT output MATCHES "${pattern}")
    message(FATAL_ERROR "Expected status ${status} and '${pattern}' from '${mode}', but got ${result} and:\n${output}")
  endif()
endfunction()

if(CASE STREQUAL "archive")
  expect(auto 0 "came from the archive")
  file(REMOVE ${archive})
  expect(upstream 0 "came from the archive")  # the download was kept
  expect(packages 0 "came from the registry")
elseif(CASE STREQUAL "mirror-down")
  file(REMOVE ${archive})
  expect(auto 0 "through micromamba.*came from the registry")
elseif(CASE STREQUAL "wrong-hash")
  file(APPEND ${archive} "damage")
  expect(upstream 1 "its SHA-256 is")
  expect(auto 0 "came from the registry")
elseif(CASE STREQUAL "nothing-left")
  expect(system 1 "install CLI11")
  file(REMOVE ${archive})
  expect(upstream 1 "micromamba installed")
else()
  message(FATAL_ERROR "Unknown case '${CASE}'")
endif()
