find_package(fmt REQUIRED)
find_package(Threads REQUIRED)
find_library(XXHASH xxhash REQUIRED)

conrod_layer(base)
target_link_libraries(conrod_base PUBLIC fmt::fmt PRIVATE Threads::Threads ${XXHASH} ${CMAKE_DL_LIBS})
set_source_files_properties(version.cpp PROPERTIES
                            COMPILE_DEFINITIONS CONROD_VERSION="${PROJECT_VERSION}")

# Left alone, Arm compilers round a*b+c once where x86 rounds twice, and make char unsigned.
# A model must give the same results on both.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_options(conrod_base PUBLIC -ffp-contract=off -fsigned-char)
endif()

# The static command links its own copies of these in their place.
set_source_files_properties(loader.cpp shared_library.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  target_sources(conrod_base PRIVATE ${PROJECT_SOURCE_DIR}/cmake/fmt_for_clang.cpp)
endif()
