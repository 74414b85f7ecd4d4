# Tells the command in a build folder which interpreter the package beside it was built for.
if(CONROD_PYTHON AND NOT SKBUILD)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
  file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/python/interpreter CONTENT ${Python_EXECUTABLE})
endif()
