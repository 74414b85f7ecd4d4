conrod_layer(lower USES onnx ir reference)

# This layer is much code that runs once for each node, so it is built for size and a short build.
target_compile_options(conrod_lower PRIVATE $<$<CONFIG:Release>:-O1 -fno-inline>)
