// Snake as a shared library, for the CPU and the GPU:
//   nvcc -shared -Xcompiler -fPIC snake.cu -o libsnake.so
#include <conrod/plugin.h>

__host__ __device__ float snake(float x, float a) { return x + sinf(a * x) * sinf(a * x) / a; }

__global__ void snake_all(const float* x, float* y, int64_t count, float alpha) {
  const int64_t i = blockIdx.x * int64_t{blockDim.x} + threadIdx.x;
  if (i < count) y[i] = snake(x[i], alpha);
}

template <bool kOnGpu>
const char* run(const conrod_call* call) {
  const auto* x = static_cast<const float*>(call->inputs[0]->data);
  auto* y = static_cast<float*>(call->outputs[0]->data);
  const int64_t count = conrod_count(call->inputs[0]);
  const float alpha = call->real(call, "alpha", 1);
  if (!kOnGpu) {
    for (int64_t i = 0; i < count; ++i) y[i] = snake(x[i], alpha);
    return nullptr;
  }
  snake_all<<<(count + 255) / 256, 256, 0, cudaStream_t(call->stream)>>>(x, y, count, alpha);
  const cudaError_t status = cudaGetLastError();
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

void conrod_plugin(const conrod_registry* to) {
  to->define(to, "com.acme::Snake", "float32[...] -> float32[...]", run<false>, run<true>);
}
