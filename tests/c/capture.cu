// Runs a model of one float32 input and output on the GPU: on a stream, and inside a capture whose
// graph is then replayed on new inputs. Each result is held against the CPU's.
// Usage: capture MODEL PRECISION [PLUGIN]
#include <cmath>
#include <conrod/conrod.hpp>
#include <iostream>
#include <vector>

void check(cudaError_t status) {
  if (status != cudaSuccess) throw conrod::Error(cudaGetErrorString(status));
}

int main(int argc, char** argv) try {
  if (argc > 3) conrod::load_plugin(argv[3]);
  conrod::Options options;
  options.device = "cpu";
  conrod::Context judge(conrod::Engine::build(argv[1], options));
  options.device = "cuda";
  options.precision = argv[2];
  const auto engine = conrod::Engine::build(argv[1], options);
  const conrod_port& input = *engine.describe().inputs[0];
  const char* output = engine.describe().outputs[0]->name;

  conrod::Context context(engine);
  conrod::Tensor x{CONROD_FLOAT32, {input.shape, input.shape + input.rank}, nullptr, CONROD_DEVICE};
  for (int64_t& size : x.shape) size = std::abs(size);
  check(cudaMalloc(&x.data, 4 * x.count()));
  context.set_input(input.name, x);
  conrod::Tensor y = context.predict_output(output);
  y.memory = CONROD_DEVICE;
  check(cudaMalloc(&y.data, 4 * y.count()));
  context.set_output(output, y);
  cudaStream_t stream;
  check(cudaStreamCreate(&stream));

  int seed = 0;
  const auto compare = [&](auto enqueue) {
    std::vector<float> given(x.count()), got(y.count());
    for (float& value : given) value = std::sin(++seed);
    check(cudaMemcpyAsync(x.data, given.data(), 4 * x.count(), cudaMemcpyDefault, stream));
    enqueue();
    check(cudaMemcpyAsync(got.data(), y.data, 4 * y.count(), cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
    judge.set_input(input.name, conrod::Tensor::of(given.data(), x.shape));
    judge.run();
    const float* wanted = judge.output(output).as<float>();
    double error = 0, norm = 0;
    for (size_t i = 0; i < got.size(); ++i) {
      error += std::pow(got[i] - wanted[i], 2);
      norm += std::pow(wanted[i], 2);
    }
    std::cout << std::sqrt(error / norm) << "\n";
  };

  // With one run before it, with three, which record Conrod's own graph, and with none.
  for (const int runs : {1, 3, 0}) {
    for (int run = 0; run < runs; ++run) compare([&] { context.enqueue(stream); });
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    context.enqueue(stream);
    context.enqueue(stream);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&ready, graph));
    for (int replay = 0; replay < 2; ++replay)
      compare([&] { check(cudaGraphLaunch(ready, stream)); });
  }
  engine.wait();
} catch (const conrod::Error& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
