#pragma once

#include <string_view>

namespace conrod::engine {

/// Fails if JSON nests too deeply to be copied or printed, which take stack for each level, or
/// if there is no memory to parse it. An error gives the reason alone.
void check_json_depth(std::string_view text);

}  // namespace conrod::engine
