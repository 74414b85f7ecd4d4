#include <dlfcn.h>

#include "base/system.h"

namespace conrod {

#ifdef CONROD_STATIC

std::optional<SharedLibrary> SharedLibrary::open(const std::vector<std::string>&) {
  return std::nullopt;
}

void* SharedLibrary::find(const char*) const { return nullptr; }

#else

std::optional<SharedLibrary> SharedLibrary::open(const std::vector<std::string>& names) {
  for (const int mode : {RTLD_LAZY | RTLD_NOLOAD, RTLD_LAZY}) {
    for (const std::string& name : names) {
      if (void* handle = dlopen(name.c_str(), mode)) return SharedLibrary(handle);
    }
  }
  return std::nullopt;
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

#endif

}  // namespace conrod
