find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(conrod_cli ${sources})
conrod_unite(conrod_cli)
target_link_libraries(conrod_cli PRIVATE conrod_tools CLI11::CLI11)
set_target_properties(conrod_cli PROPERTIES
                      OUTPUT_NAME conrod
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# Optimising CLI11 takes long, and gains nothing.
set_source_files_properties(parser.cpp PROPERTIES COMPILE_OPTIONS -O0)

if(SKBUILD)
  install(TARGETS conrod_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS conrod_cli)
endif()
