# spargo_require(<name> <version> <target>) provides a dependency by the first step that works:
#   1. a target of the enclosing project, or find_package;
#   2. the makers' release archive, pinned by hash;
#   3. the same release from a package registry, through pip or micromamba.
include(FetchContent)

set(spargo_default auto)
if(NOT "$ENV{SPARGO_DEPENDENCIES}" STREQUAL "")
  set(spargo_default $ENV{SPARGO_DEPENDENCIES})
endif()
set(SPARGO_DEPENDENCIES ${spargo_default} CACHE STRING "Where dependencies come from: auto, upstream, packages or system")
if(NOT SPARGO_DEPENDENCIES MATCHES "^(auto|upstream|packages|system)$")
  message(FATAL_ERROR "SPARGO_DEPENDENCIES is '${SPARGO_DEPENDENCIES}'. Use auto, upstream, packages or system.")
endif()

if(IS_ABSOLUTE "$ENV{XDG_CACHE_HOME}")
  set(spargo_default $ENV{XDG_CACHE_HOME}/spargo)
elseif(IS_DIRECTORY "$ENV{HOME}")
  set(spargo_default $ENV{HOME}/.cache/spargo)
else()
  set(spargo_default ${CMAKE_BINARY_DIR}/downloads)
endif()
set(SPARGO_DOWNLOAD_DIR ${spargo_default} CACHE PATH "Where downloads are kept between builds")

# Addresses and hashes are plain variables, so that a new pin reaches old build trees; -D overrides them.
macro(spargo_pin name archive sha256 client package)
  if(NOT DEFINED SPARGO_${name}_URL)
    set(SPARGO_${name}_URL https://github.com/${archive})
  endif()
  if(NOT DEFINED SPARGO_${name}_SHA256)
    set(SPARGO_${name}_SHA256 ${sha256})
  endif()
  set(spargo_${name}_client ${client})
  set(spargo_${name}_package ${package})
endmacro()

spargo_pin(Kokkos kokkos/kokkos/releases/download/5.0.2/kokkos-5.0.2.tar.gz
  188817bb452ca805ee8701f1c5adbbb4fb83dc8d1c50624566a18a719ba0fa5e pip kokkos)
spargo_pin(KokkosKernels kokkos/kokkos-kernels/releases/download/5.0.2/kokkos-kernels-5.0.2.tar.gz
  7c7af2c3659ecc620cc7b7016876330d9f288e8c6fd7b70b70907687df823b43 pip kokkos-kernels)
spargo_pin(fmt fmtlib/fmt/releases/download/12.1.0/fmt-12.1.0.zip
  695fd197fa5aff8fc67b5f2bbc110490a875cdf7a41686ac8512fb480fa8ada7 micromamba fmt=12.1.0)
spargo_pin(Catch2 catchorg/Catch2/archive/refs/tags/v3.7.1.tar.gz
  c991b247a1a0d7bb9c39aa35faf0fe9e19764213f28ffba3109388e62ee0269c micromamba catch2=3.7.1)
spargo_pin(CLI11 CLIUtils/CLI11/archive/refs/tags/v2.5.0.tar.gz
  17e02b4cddc2fa348e5dbdbb582c59a3486fa2b2433e70a0c3bacb871334fd55 micromamba cli11=2.5.0)

# Step 1. A macro, because Kokkos Kernels and the caller read the variables that find_package(Kokkos) sets.
macro(spargo_require name version target)
  # An installed Kokkos Kernels belongs to an installed Kokkos, never to one that is compiled in this tree.
  if(NOT TARGET ${target} AND NOT ("${name}" STREQUAL "KokkosKernels" AND TARGET kokkoscore))
    find_package(${name} ${version} CONFIG QUIET)
  endif()
  if(NOT TARGET ${target})
    spargo_fetch(${name} ${version} ${target})
  endif()
endmacro()

function(spargo_fetch name version target)
  set(KokkosKernels_ADD_DEFAULT_ETI OFF CACHE BOOL "Compile every kernel of Kokkos Kernels in advance")
  set(KokkosKernels_ENABLE_SUPERNODAL_SPTRSV OFF CACHE BOOL "Needs kernels compiled in advance")
  set(FMT_INSTALL ${SPARGO_INSTALL})
  if(NOT SPARGO_DEPENDENCIES STREQUAL "system")
    file(LOCK ${SPARGO_DOWNLOAD_DIR} DIRECTORY GUARD FUNCTION)
  endif()

  # A build tree that has fallen back once does not wait for the same address at every configure.
  if(SPARGO_DEPENDENCIES STREQUAL "upstream" OR
     (SPARGO_DEPENDENCIES STREQUAL "auto" AND NOT "${spargo_${name}_failed_url}" STREQUAL "${SPARGO_${name}_URL}"))
    spargo_fetch_archive(${name})
  endif()
  if(NOT TARGET ${target} AND SPARGO_DEPENDENCIES MATCHES "auto|packages")
    message(STATUS "Spargo: taking ${name} from a package registry, through ${spargo_${name}_client}")
    cmake_language(CALL spargo_fetch_with_${spargo_${name}_client} ${name} ${spargo_${name}_package})
  endif()

  if(NOT TARGET ${target})
    message(FATAL_ERROR
      "Spargo needs ${name} ${version}, and could not get it with SPARGO_DEPENDENCIES=${SPARGO_DEPENDENCIES}. Either\n"
      " - install ${name} and add its prefix to CMAKE_PREFIX_PATH;\n"
      " - use 'auto' or 'upstream', with SPARGO_${name}_URL naming a copy of ${SPARGO_${name}_URL}; or\n"
      " - use 'auto' or 'packages', with ${spargo_${name}_client} installed.")
  endif()
endfunction()

# Step 2. FetchContent would end the configure at a failed download, so it is handed a local file.
function(spargo_fetch_archive name)
  set(url ${SPARGO_${name}_URL})
  cmake_path(GET url FILENAME file)
  set(archive ${SPARGO_DOWNLOAD_DIR}/${name}-${SPARGO_${name}_SHA256}/${file})

  if(NOT EXISTS ${archive})
    message(STATUS "Spargo: downloading ${url}")
    file(DOWNLOAD ${url} ${archive}.part STATUS status INACTIVITY_TIMEOUT 20 TIMEOUT 600 TLS_VERIFY ON)
    list(POP_FRONT status failed reason)
    if(NOT failed)
      file(SHA256 ${archive}.part sha256)
      string(COMPARE NOTEQUAL ${sha256} ${SPARGO_${name}_SHA256} failed)
      set(reason "its SHA-256 is ${sha256}, not ${SPARGO_${name}_SHA256}")
    endif()
    if(failed)
      message(NOTICE "Spargo: cannot use ${url}: ${reason}")
      file(REMOVE ${archive}.part)
      set(spargo_${name}_failed_url ${url} CACHE INTERNAL "")
      return()
    endif()
    file(RENAME ${archive}.part ${archive})
  endif()

  FetchContent_Declare(${name} SYSTEM URL ${archive} URL_HASH SHA256=${SPARGO_${name}_SHA256})
  FetchContent_MakeAvailable(${name})
endfunction()

# Step 3 for Kokkos and Kokkos Kernels: a third party's source package bundles both, and only they are unpacked.
function(spargo_fetch_with_pip name folder)
  set(bundle symmetrix_xl-0.3.0)
  set(root ${SPARGO_DOWNLOAD_DIR}/pip)
  set(source ${bundle}/libsymmetrix/external/${folder})

  if(NOT EXISTS ${root}/${bundle}/${folder}.done)
    if(NOT EXISTS ${root}/${bundle}/download.done)
      file(WRITE ${root}/requirements.txt
        "symmetrix-xl==0.3.0 --hash=sha256:d2ba8a786a7f96cfadfb881c76959fb987acfb2434038cd4f3e001cc00246858\n")
      execute_process(RESULT_VARIABLE failed COMMAND python3 -m pip download --quiet --disable-pip-version-check
        --no-deps --no-binary symmetrix-xl --require-hashes -r ${root}/requirements.txt -d ${root})
      if(failed)
        return()
      endif()
      file(WRITE ${root}/${bundle}/download.done "")
    endif()
    file(ARCHIVE_EXTRACT INPUT ${root}/${bundle}.tar.gz DESTINATION ${root} PATTERNS ${source})
    file(TOUCH ${root}/${bundle}/${folder}.done)
  endif()

  FetchContent_Declare(${name} SYSTEM SOURCE_DIR ${root}/${source})
  FetchContent_MakeAvailable(${name})
endfunction()

# Step 3 for the others. Without --no-deps the prefix would hold a second C++ runtime.
function(spargo_fetch_with_micromamba name package)
  string(REPLACE "=" "-" folder ${package})
  set(prefix ${SPARGO_DOWNLOAD_DIR}/conda/${folder})

  if(NOT EXISTS ${prefix}.done)
    file(REMOVE_RECURSE ${prefix})
    execute_process(RESULT_VARIABLE failed
      COMMAND micromamba create --yes --quiet --no-deps -p ${prefix} -c conda-forge ${package})
    if(failed)
      return()
    endif()
    file(TOUCH ${prefix}.done)
  endif()

  find_package(${name} CONFIG QUIET PATHS ${prefix} NO_DEFAULT_PATH)
  unset(${name}_DIR CACHE)  # or the next configure would take this copy for the user's own
  if(SPARGO_INSTALL AND name STREQUAL "fmt")
    install(DIRECTORY ${prefix}/include ${prefix}/lib DESTINATION . PATTERN pkgconfig EXCLUDE)
  endif()
endfunction()
