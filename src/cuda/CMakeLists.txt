conrod_layer(cuda USES plan reference)

# The kernels travel inside the library as source text, for NVRTC to compile.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu kernels/*.cuh)
add_custom_command(
  OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} "-DFILES=${kernels}" -DOUTPUT=embedded.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${kernels} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  VERBATIM)
target_sources(conrod_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp)
