#pragma once

#include <optional>
#include <string>

#include "engine/engine.h"
#include "tools/check/check.h"

namespace conrod::tools {

struct ReportOptions {
  /// Where the page goes.
  std::string path;
  /// The file that it is about, if there is one.
  std::string subject;
  std::optional<Target> target;
  /// How long to time runs for.
  double seconds = 1;
  bool inputs_are_made_up = false;

  /// Fails, before any long work, unless the page can be written without loss.
  void check() const;
};

/// Writes one HTML page that needs no network. It times and verifies the engine on `inputs`.
void write_report(const engine::Engine& engine, const Data& inputs, const ReportOptions& options);

/// For a model that does not build, the page shows its graph and its problems, and a note says so.
/// For any other, this does nothing and gives false.
bool write_report_if_faulty(const Survey& survey, const ReportOptions& options);

}  // namespace conrod::tools
