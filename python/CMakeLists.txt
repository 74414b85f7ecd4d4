find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(conrod_python NB_DOMAIN conrod NB_SUPPRESS_WARNINGS NOSTRIP ${sources})
conrod_unite(conrod_python)
target_link_libraries(conrod_python PRIVATE conrod_tools)
set_target_properties(conrod_python PROPERTIES
                      OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/conrod)

if(SKBUILD)
  install(TARGETS conrod_python LIBRARY DESTINATION conrod)
else()
  # Links make the build folder an importable package in which edits show at once.
  file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} conrod/*.py)
  foreach(module ${modules})
    cmake_path(GET module PARENT_PATH package)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${package})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module}
         SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR}/conrod/include SYMBOLIC)
endif()
