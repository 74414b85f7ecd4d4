set(targets onnx_model engine_file sample_file text_file)

list(TRANSFORM targets APPEND .cpp OUTPUT_VARIABLE sources)
add_library(conrod_fuzz_targets STATIC dice.cpp targets.cpp ${sources}
                                       ${PROJECT_SOURCE_DIR}/src/cli/trtexec_values.cpp)
conrod_unite(conrod_fuzz_targets)
target_include_directories(conrod_fuzz_targets PRIVATE ${PROJECT_SOURCE_DIR}/src/cli)
target_link_libraries(conrod_fuzz_targets PUBLIC conrod_tools)
target_compile_options(conrod_fuzz_targets PUBLIC -O0)

add_executable(fuzz_replay replay.cpp)
target_link_libraries(fuzz_replay PRIVATE conrod_fuzz_targets)
add_test(NAME fuzz_replay COMMAND fuzz_replay ${CMAKE_CURRENT_SOURCE_DIR}/found)
set_tests_properties(fuzz_replay PROPERTIES ENVIRONMENT
                     "CONROD_MEMORY_LIMIT=64MB;CONROD_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")

# Every build compiles it, so that it is linted and keeps up with the readers.
add_library(conrod_fuzz_mutator OBJECT onnx_mutator.cpp)
target_link_libraries(conrod_fuzz_mutator PRIVATE conrod_fuzz_targets)
add_custom_target(fuzzers DEPENDS fuzz_replay)
if(CONROD_SANITIZE)
  foreach(target ${targets})
    add_executable(fuzz_${target} main.cpp)
    target_compile_definitions(fuzz_${target} PRIVATE CONROD_FUZZ_TARGET=${target})
    target_link_libraries(fuzz_${target} PRIVATE conrod_fuzz_targets -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${target})
  endforeach()
  target_link_libraries(fuzz_onnx_model PRIVATE conrod_fuzz_mutator)
endif()
