# Installs BUILD elsewhere and moves it to PREFIX, which breaks any absolute path in the package.
file(REMOVE_RECURSE ${PREFIX} ${PREFIX}-origin)
execute_process(COMMAND ${CMAKE_COMMAND} --install ${BUILD} --config ${CONFIG} --prefix ${PREFIX}-origin
  OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)
file(RENAME ${PREFIX}-origin ${PREFIX})
