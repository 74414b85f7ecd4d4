#pragma once

#include "arguments.h"

namespace conrod::cli {

void build(const Request& request);
void run(const Request& request);
void bench(const Request& request);
void inspect(const Request& request);

}  // namespace conrod::cli
