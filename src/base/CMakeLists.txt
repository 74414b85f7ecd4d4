find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_library(XXHASH xxhash REQUIRED)

conrod_layer(base)
target_link_libraries(conrod_base PUBLIC fmt::fmt PRIVATE Threads::Threads ${XXHASH} ${CMAKE_DL_LIBS})
set_source_files_properties(version.cpp PROPERTIES
                            COMPILE_DEFINITIONS CONROD_VERSION="${PROJECT_VERSION}")
