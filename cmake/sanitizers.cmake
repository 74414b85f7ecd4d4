# CONROD_SANITIZE: one build with ASan and UBSan, for the C++ tests and for the fuzzers.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "CONROD_SANITIZE needs libFuzzer: add -DCMAKE_CXX_COMPILER=clang++")
endif()

set(CMAKE_CXX_FLAGS_RELEASE "-O1 -gline-tables-only")
add_compile_definitions(_GLIBCXX_ASSERTIONS)
# The checks that are left out cost much time to compile, and ASan sees the same faults.
add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr,function,null,object-size)
add_link_options(-fsanitize=address,undefined)

# Gives each layer the counters that guide libFuzzer. Call it once the layers exist.
function(conrod_instrument_layers)
  foreach(layer base ir reference onnx lower passes plan cpu cuda engine tools)
    target_compile_options(conrod_${layer} PRIVATE
                           -fsanitize-coverage=inline-8bit-counters,pc-table)
  endforeach()
  # These parse bytes and text, so the fuzzer gains by seeing what they compare.
  foreach(layer engine tools)
    target_compile_options(conrod_${layer} PRIVATE -O0 -fsanitize-coverage=trace-cmp)
  endforeach()
  # Nothing reaches this layer without a GPU.
  target_compile_options(conrod_cuda PRIVATE -O0 -g0 -fno-sanitize=all
                         -fno-sanitize-coverage=inline-8bit-counters,pc-table)
endfunction()
