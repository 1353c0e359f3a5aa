# The headers and a relocatable package for find_package(spargo). Fetched dependencies install themselves beside it.
include(CMakePackageConfigHelpers)

set(spargo_package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/spargo)

configure_package_config_file(cmake/spargo-config.cmake.in spargo-config.cmake
  INSTALL_DESTINATION ${spargo_package_dir} NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(spargo-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/spargo TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS spargo EXPORT spargo-targets)
install(EXPORT spargo-targets NAMESPACE spargo:: DESTINATION ${spargo_package_dir})
install(FILES
  ${PROJECT_BINARY_DIR}/spargo-config.cmake
  ${PROJECT_BINARY_DIR}/spargo-config-version.cmake
  cmake/FindMETIS.cmake
  DESTINATION ${spargo_package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_NAME spargo)  # Kokkos has set its own
  set(CPACK_PACKAGE_VERSION ${PROJECT_VERSION})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  include(CPack)
endif()
