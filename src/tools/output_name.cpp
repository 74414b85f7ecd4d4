#include "tools/output_name.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/letter_case.h"
#include "base/text.h"

namespace conrod::tools {

void check_output_name(const std::string& path, std::string_view content,
                       const std::vector<std::string>& extensions, std::string_view opening) {
  const std::string name = lower_case(path.substr(path.rfind('/') + 1));
  const auto is_its = [&](const std::string& extension) { return name.ends_with(extension); };
  if (name.find('.') != std::string::npos) {
    CONROD_CHECK(std::ranges::any_of(extensions, is_its),
                 "cannot write {}: it would hold {}\n  end the name in {}", in_quotes(path),
                 content, extensions.front());
  } else if (file_exists(path)) {
    // A pipe has such a name, and so may a model's external weights.
    CONROD_CHECK(opening.starts_with(peek_file(path, std::ssize(opening))),
                 "the output would overwrite {}, which is not {}\n  name another file",
                 in_quotes(path), content);
  }
  check_writable(path);
}

}  // namespace conrod::tools
