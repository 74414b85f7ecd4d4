# Only Highway's headers are used, so the binaries do not need its library.
find_path(HIGHWAY_INCLUDE hwy/highway.h REQUIRED)

conrod_layer(cpu USES plan reference)
target_include_directories(conrod_cpu SYSTEM PRIVATE ${HIGHWAY_INCLUDE})

# Highway compiles each of these several times over, by including it.
file(GLOB kernels simd/*.cpp)
set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
