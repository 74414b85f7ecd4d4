// What is fuzzed. Each target takes any bytes, and may only return or throw `Error`.
#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/error.h"
#include "engine/engine.h"

namespace conrod::fuzz {

void onnx_model(const Bytes& content);
void engine_file(const Bytes& content);
void sample_file(const Bytes& content);
void text_file(const Bytes& content);

/// Calls `target` as a service would: a refusal is no fault, and notes go unheard.
void feed(void (*target)(const Bytes&), std::string_view input);

/// Does `work`, and goes on if it is refused.
template <class Work>
void attempt(const Work& work) {
  try {
    work();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// Runs it, under a time limit, on small inputs that `seed` decides.
void run_briefly(const engine::Engine& engine, std::string_view seed);

/// A file that holds `content` until the next call.
std::string scratch_file(const Bytes& content, std::string_view extension);

inline const engine::Placement& one_core() {
  static const engine::Placement placement = {"cpu", 1};
  return placement;
}

}  // namespace conrod::fuzz
