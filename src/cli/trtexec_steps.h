// The two halves of trtexec's work.
#pragma once

#include "trtexec_flags.h"

namespace conrod::cli::trtexec {

/// Builds or loads the engine, and saves it if that is asked for.
engine::Engine obtain_engine(const Request& request);

/// Times the engine, and then reports and compares its outputs as asked.
void run_engine(const engine::Engine& engine, const Request& request);

void write_whole(const std::string& path, std::string_view content);

}  // namespace conrod::cli::trtexec
