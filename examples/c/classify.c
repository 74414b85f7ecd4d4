/* Builds the digits model and classifies a picture of a 1. Usage: classify MODEL */
#include <conrod/conrod.h>
#include <stdio.h>
#include <stdlib.h>

static void check(conrod_status status) {
  if (status == CONROD_OK) return;
  fprintf(stderr, "error: %s\n", conrod_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  conrod_engine* engine;
  conrod_context* context;
  check(conrod_engine_build(argc > 1 ? argv[1] : "digits.onnx", NULL, &engine));
  check(conrod_context_create(engine, &context));

  float pixels[8][8] = {{0}};
  for (int row = 0; row < 8; ++row) pixels[row][3] = pixels[row][4] = 1;
  const int64_t shape[] = {1, 1, 8, 8};
  const conrod_tensor image = {sizeof image, CONROD_FLOAT32, CONROD_HOST, 4, shape, pixels};
  check(conrod_context_set_input(context, "image", &image));
  check(conrod_context_run(context));

  conrod_tensor digit = {.size = sizeof digit};
  check(conrod_context_get_output(context, "digit", &digit));
  printf("digit %d\n", (int)*(const int64_t*)digit.data);

  conrod_context_free(context);
  conrod_engine_free(engine);
  return 0;
}
