#include "base/loader.h"

#include <dlfcn.h>
#include <glob.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace conrod {

std::string program_path() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored);
}

std::string path_of_code(const void* address) {
  Dl_info info{};
  return dladdr(address, &info) != 0 && info.dli_fname != nullptr ? info.dli_fname : "";
}

std::vector<std::string> matching_paths(const std::string& folder, const std::string& pattern) {
  std::string whole;
  for (const char letter : folder) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) whole += '\\';
    whole += letter;
  }
  glob_t found{};
  std::vector<std::string> paths;
  if (glob((whole + "/" + pattern).c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  }
  globfree(&found);
  return paths;
}

void* load_symbol([[maybe_unused]] const std::string& path, [[maybe_unused]] const char* symbol) {
#ifdef CONROD_STATIC
  fail("this build of Conrod is linked statically, so it loads no libraries");
#else
  // Without a slash, the loader would search its own folders and not the working one.
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  CONROD_CHECK(library != nullptr, "{}", printable(dlerror()));
  return dlsym(library, symbol);
#endif
}

}  // namespace conrod
