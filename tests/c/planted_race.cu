// A race in a kernel that is named as Conrod's are, which racecheck must report.
constexpr int kThreads = 64;

extern "C" __global__ void run(unsigned* reversed) {
  __shared__ unsigned numbers[kThreads];
  numbers[threadIdx.x] = threadIdx.x;
  reversed[threadIdx.x] = numbers[kThreads - 1 - threadIdx.x];
}

int main() {
  unsigned* reversed = nullptr;
  cudaMalloc(&reversed, kThreads * sizeof *reversed);
  run<<<1, kThreads>>>(reversed);
  return cudaDeviceSynchronize();
}
