/* Snake as a shared library, for the CPU alone:
 *   cc -shared -fPIC snake.c -o libsnake.so -lm */
#include <conrod/plugin.h>
#include <math.h>

static const char* snake(const conrod_call* call) {
  const float* x = call->inputs[0]->data;
  float* y = call->outputs[0]->data;
  const int64_t count = conrod_count(call->inputs[0]);
  const float alpha = call->real(call, "alpha", 1);
  if (alpha == 0) return "alpha must not be 0";
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] + powf(sinf(alpha * x[i]), 2) / alpha;
  return NULL;
}

void conrod_plugin(const conrod_registry* to) {
  to->define(to, "com.acme::Snake", "float32[...] -> float32[...]", snake, NULL);
}
