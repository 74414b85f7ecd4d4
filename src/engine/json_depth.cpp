#include "engine/json_depth.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/memory.h"

namespace conrod::engine {

void check_json_depth(std::string_view text) {
  constexpr int64_t kParsedPerByte = 32;
  check_memory(std::ssize(text), kParsedPerByte);
  int64_t depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char mark = text[at];
    if (mark == '"') quoted = !quoted;
    if (quoted) {
      if (mark == '\\') ++at;
    } else if (mark == '[' || mark == '{') {
      CONROD_CHECK(++depth <= limits::kNesting, "its JSON nests more than {} deep",
                   limits::kNesting);
    } else if (mark == ']' || mark == '}') {
      --depth;
    }
  }
}

}  // namespace conrod::engine
