# conrod-static: the command, linked so that it needs nothing of the system but its kernel.
# A static program cannot load a GPU's driver, so it has a loader of its own, which loads nothing.
add_executable(conrod_static $<TARGET_OBJECTS:conrod_cli>
                             ${PROJECT_SOURCE_DIR}/src/base/shared_library.cpp
                             ${PROJECT_SOURCE_DIR}/src/base/loader.cpp)
target_compile_features(conrod_static PRIVATE cxx_std_20)
target_compile_definitions(conrod_static PRIVATE CONROD_STATIC)
target_link_libraries(conrod_static PRIVATE conrod_tools)
target_link_options(conrod_static PRIVATE -static -s)
set_target_properties(conrod_static PROPERTIES OUTPUT_NAME conrod-static)
