#include "base/version.h"

namespace conrod {

std::string_view version() { return CONROD_VERSION; }

}  // namespace conrod
