file(GLOB sources CONFIGURE_DEPENDS spargo-solve/*.cpp)
spargo_add_program(spargo-solve ${sources})
target_link_libraries(spargo-solve PRIVATE CLI11::CLI11)
# The files that hold no solver are quicker to compile as one.
list(FILTER sources EXCLUDE REGEX "/(real|complex)[^/]*$")
set_source_files_properties(${sources} PROPERTIES UNITY_GROUP program)
set_target_properties(spargo-solve PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
if(SPARGO_INSTALL)
  # Shared libraries may lie beside the program, or wherever the build found them.
  set_target_properties(spargo-solve PROPERTIES
    INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR} INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS spargo-solve)
endif()

# Every other example is one file, and is also a test.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  spargo_program_name(${source} name)
  spargo_add_program(${name} ${source})
  target_link_libraries(${name} PRIVATE CLI11::CLI11)
  add_test(NAME examples/${name} COMMAND ${name})
  set_tests_properties(examples/${name} PROPERTIES ENVIRONMENT "${spargo_test_environment}" TIMEOUT 300)
endforeach()

if(SPARGO_HAS_MPI)
  foreach(name cavity flow ice-sheet solid)
    spargo_add_mpi_test(examples/${name}/ranks 3 ${name})
  endforeach()
endif()
