cmake_minimum_required(VERSION 3.25)
project(dependencies LANGUAGES NONE)

include(../../../cmake/SpargoDependencies.cmake)

# No real CLI11 has this version, so none on the system is found.
spargo_require(CLI11 999 CLI11::CLI11)
get_target_property(origin CLI11::CLI11 ORIGIN)
message(STATUS "CLI11 came from the ${origin}")
