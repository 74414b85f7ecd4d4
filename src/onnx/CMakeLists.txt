find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

conrod_layer(onnx USES base)
target_include_directories(conrod_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
