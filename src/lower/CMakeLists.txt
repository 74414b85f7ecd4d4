find_library(RE2_LIBRARY re2 REQUIRED)

conrod_layer(lower USES onnx ir reference)
target_link_libraries(conrod_lower PRIVATE ${RE2_LIBRARY})

# This layer is much code that runs once for each node, so it is built for size and a short build.
target_compile_options(conrod_lower PRIVATE $<$<CONFIG:Release>:-O1 -fno-inline>)
