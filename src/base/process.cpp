#include "base/process.h"

#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "base/error.h"
#include "base/loader.h"
#include "base/system.h"
#include "base/text.h"

namespace conrod {
namespace {

bool is_program(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::string program_folder() { return std::filesystem::path(program_path()).parent_path(); }

std::optional<std::string> find_program(const std::string& name, const std::string& folder) {
  if (name.find('/') != std::string::npos) {
    return is_program(name) ? std::optional(name) : std::nullopt;
  }
  if (!folder.empty() && is_program(folder + "/" + name)) return folder + "/" + name;
  std::istringstream folders(environment("PATH").value_or(""));
  for (std::string each; std::getline(folders, each, ':');) {
    std::string path = fmt::format("{}/{}", each, name);
    if (!each.empty() && is_program(path)) return path;
  }
  return std::nullopt;
}

void prepend_to_path_variable(const char* variable, const std::string& folder) {
  const std::optional<std::string> rest = environment(variable);
  setenv(variable, (rest ? folder + ":" + *rest : folder).c_str(), 1);
}

void hand_over_to(std::vector<std::string> arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) pointers.push_back(argument.data());
  pointers.push_back(nullptr);
  execv(pointers.front(), pointers.data());
  const std::string cause = std::generic_category().message(errno);
  fail("cannot start {}: {}", in_quotes(arguments.front()), cause);
}

bool is_static_program() { return getauxval(AT_BASE) == 0; }

std::string system_description() {
  utsname system{};
  uname(&system);
  return fmt::format("{} {} on {}", system.sysname, system.release, system.machine);
}

std::string board_property(const std::string& property) {
  std::ifstream file("/proc/device-tree/" + property);
  std::vector<std::string> items;
  for (std::string item; std::getline(file, item, '\0');) items.push_back(item);
  return join(items, " ");
}

}  // namespace conrod
