cmake_minimum_required(VERSION 3.25)
project(conrod VERSION 0.1.0 LANGUAGES CXX)

option(CONROD_TESTS "Build the C++ tests" OFF)
option(CONROD_PYTHON "Build the Python package, importable from python/ in the build folder" OFF)
option(CONROD_WERROR "Treat compiler warnings as errors" OFF)
option(CONROD_UNITY "Compile each folder as one unit, which is several times faster" ON)
option(CONROD_SANITIZE "Build with ASan and UBSan, and build the fuzzers (needs Clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare -fno-math-errno)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 and 13 report these falsely inside std::string, std::vector and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized -Wno-array-bounds
                      -Wno-stringop-overflow -Wno-stringop-overread)
endif()
if(CONROD_WERROR)
  add_compile_options(-Werror)
endif()

if(CONROD_SANITIZE)
  include(cmake/sanitizers.cmake)
endif()

include(cmake/layers.cmake)

foreach(layer base ir reference onnx lower passes plan cpu cuda engine tools cli c)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
    add_subdirectory(src/${layer})
  endif()
endforeach()

if(CONROD_SANITIZE)
  conrod_instrument_layers()
endif()

# The engine calls plugins through the public headers.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/conrod ${PROJECT_BINARY_DIR}/layers/engine/conrod
     SYMBOLIC)

if(CONROD_PYTHON)
  add_subdirectory(python)
endif()

if(CONROD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/idle_gpu)
  # The sanitizers have an allocator of their own, and the tests for Arm do without the C library.
  if(TARGET conrod_c AND NOT CONROD_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
    add_subdirectory(tests/allocations)
  endif()
endif()
