#include "tools/serving/python.h"

#include "base/error.h"
#include "base/file.h"
#include "base/process.h"
#include "base/system.h"
#include "base/text.h"

namespace conrod::tools {
namespace {

/// It takes the working folder off the path, where a ray.py or a checkout would hide a package.
constexpr std::string_view kBootstrap = R"(
import sys
sys.path = [folder for folder in sys.path if folder]
try:
    from conrod.{} import main
except ImportError as error:
    sys.exit("error: %s cannot import the conrod package: %s\n"
             "  pip install 'conrod[ray]', or set CONROD_PYTHON to a Python that has it"
             % (sys.executable, error))
sys.exit(main())
)";

std::string interpreter_note() { return program_folder() + "/python/interpreter"; }

/// pip puts the command in PREFIX/bin and the package under PREFIX/lib/python3.N, whether the
/// prefix is a virtual environment, ~/.local or /usr/local.
std::optional<std::string> python_of_pip() {
  constexpr int kOldestMinor = 10;
  constexpr int kNewestMinor = 30;
  std::string folder = program_folder();
  // A wheel that carries libraries keeps the real command here, among the packages.
  if (folder.ends_with("-packages/conrod.scripts"))
    folder = without_links(folder + "/../../../../bin");
  for (int minor = kNewestMinor; minor >= kOldestMinor; --minor) {
    for (const char* library : {"lib", "lib64"}) {
      for (const char* kind : {"site", "dist"}) {
        const std::string name = fmt::format("python3.{}", minor);
        if (!file_exists(
                fmt::format("{}/../{}/{}/{}-packages/conrod", folder, library, name, kind))) {
          continue;
        }
        if (auto python = find_program(name, folder)) return python;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

std::string find_python() {
  if (const auto asked = environment("CONROD_PYTHON")) {
    const auto python = find_program(*asked, program_folder());
    CONROD_CHECK(python, "CONROD_PYTHON is {}, which is not a program\n  correct it, or unset it",
                 in_quotes(*asked));
    return *python;
  }
  std::optional<std::string> python;
  if (file_exists(interpreter_note())) {
    python = find_program(std::string(read_file(interpreter_note()).view()), program_folder());
  }
  if (!python) python = python_of_pip();
  if (!python) python = find_program("python3", program_folder());
  CONROD_CHECK(python,
               "there is no python3, which serving needs\n"
               "  install Python 3.10 or later, and then: pip install 'conrod[ray]'");
  return *python;
}

std::vector<std::string> python_command(const std::string& python, const std::string& module) {
  if (file_exists(interpreter_note())) {
    prepend_to_path_variable("PYTHONPATH", program_folder() + "/python");
  }
  return {python, "-c", fmt::format(kBootstrap, module)};
}

}  // namespace conrod::tools
