/* Operators that use every part of conrod/plugin.h. They only compute on the host, so their "CUDA"
 * kernels suit the idle GPU alone, whose memory is the host's. */
#include <conrod/plugin.h>
#include <string.h>

/* Keeps the elements above `floor`, and also gives their number. */
static const char* above(const conrod_call* call) {
  const float* x = call->inputs[0]->data;
  const int64_t count = conrod_count(call->inputs[0]);
  float* kept = call->scratch(call, count * sizeof *kept);
  if (kept == NULL) return NULL;
  int64_t found = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (x[i] > call->real(call, "floor", 0)) kept[found++] = x[i];
  }
  void* y = call->allocate(call, 0, &found);
  if (y == NULL) return NULL;
  memcpy(y, kept, found * sizeof *kept);
  *(int64_t*)call->outputs[1]->data = found;
  return NULL;
}

static double sum(const conrod_tensor* tensor) {
  double total = 0;
  for (int64_t i = 0; tensor != NULL && i < conrod_count(tensor); ++i) {
    total += tensor->dtype == CONROD_INT64 ? ((const int64_t*)tensor->data)[i]
                                           : ((const float*)tensor->data)[i];
  }
  return total;
}

static const char* attributes(const conrod_call* call) {
  double* y = call->outputs[0]->data;
  y[0] = call->integer(call, "integer", -1);
  y[1] = call->real(call, "real", -1);
  y[2] = strlen(call->text(call, "text", ""));
  y[3] = sum(call->tensor(call, "list"));
  return NULL;
}

/* Gives the stream, and where each of its two inputs lies. */
static const char* witness(const conrod_call* call) {
  uint64_t* y = call->outputs[0]->data;
  y[0] = (uintptr_t)call->stream;
  for (int i = 0; i < 2; ++i) {
    y[1 + 2 * i] = call->inputs[i]->memory;
    y[2 + 2 * i] = (uintptr_t)call->inputs[i]->data;
  }
  return NULL;
}

static const char* idle(const conrod_call* call) {
  (void)call;
  return NULL;
}

static const char* complain(const conrod_call* call) { return call->text(call, "words", NULL); }

static const char* misallocate(const conrod_call* call) {
  const int64_t shape[] = {call->integer(call, "rows", 1), call->integer(call, "columns", 2)};
  call->allocate(call, call->integer(call, "output", 0), shape);
  return NULL;
}

void conrod_plugin(const conrod_registry* to) {
  to->define(to, "test::Above", "float32 -> float32[?], int64[]", above, NULL);
  to->define(to, "test::Attributes", "T -> float64[4]", attributes, NULL);
  to->define(to, "test::Witness", "T, T -> uint64[5]", witness, witness);
  to->define(to, "test::GpuOnly", "T[...] -> T[...]", NULL, idle);
  to->define(to, "test::Complain", "T[...] -> T[...]", complain, NULL);
  to->define(to, "test::Forget", "T -> T[?]", idle, NULL);
  to->define(to, "test::Misallocate", "T -> T[?,2]", misallocate, NULL);
}
