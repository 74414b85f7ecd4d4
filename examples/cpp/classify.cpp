// Loads an engine of the digits model, and classifies a 1 into the program's own buffer.
// Usage: classify ENGINE
#include <conrod/conrod.hpp>
#include <iostream>
#include <vector>

int main(int argc, char** argv) try {
  const auto engine = conrod::Engine::load(argc > 1 ? argv[1] : "digits.conrod");
  conrod::Context context(engine);

  std::vector<float> pixels(64);
  for (int row = 0; row < 8; ++row) pixels[8 * row + 3] = pixels[8 * row + 4] = 1;
  context.set_input("image", conrod::Tensor::of(pixels.data(), {1, 1, 8, 8}));

  const conrod::Tensor wanted = context.predict_output("digit");
  std::vector<int64_t> digits(wanted.count());
  context.set_output("digit", conrod::Tensor::of(digits.data(), wanted.shape));
  context.run();
  std::cout << "digit " << digits[0] << "\n";
} catch (const conrod::Error& error) {
  std::cerr << "error: " << error.what() << "\n";
  return 1;
}
