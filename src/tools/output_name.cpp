#include "tools/output_name.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/letter_case.h"
#include "base/text.h"

namespace conrod::tools {

void check_output_name(const std::string& path, std::string_view content,
                       const std::vector<std::string>& extensions) {
  const std::string name = lower_case(path.substr(path.rfind('/') + 1));
  const auto is_its = [&](const std::string& extension) { return name.ends_with(extension); };
  // A name with no extension, such as a pipe's, promises no format.
  CONROD_CHECK(name.find('.') == std::string::npos || std::ranges::any_of(extensions, is_its),
               "cannot write {}: it would hold {}\n  end the name in {}", in_quotes(path), content,
               extensions.front());
  check_writable(path);
}

}  // namespace conrod::tools
