#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/options.h"

namespace conrod::cli {

enum ExitCode : uint8_t { kDone = 0, kFailed = 1, kWrongUsage = 2 };

/// A command line that makes sense.
struct Request {
  void (*command)(const Request&) = nullptr;
  /// A model or an engine.
  std::string file;
  std::optional<std::string> output;
  std::vector<std::string> inputs;
  engine::Placement placement;
  std::optional<std::string> precision;
  std::vector<engine::Shapes> shapes;
  double seconds = 2;
  bool profile = false;
  bool json = false;
};

/// An exit code means that it has answered already, with help or with an error.
std::variant<Request, ExitCode> parse_arguments(int count, const char* const* arguments);

}  // namespace conrod::cli
