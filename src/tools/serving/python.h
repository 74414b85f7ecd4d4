// How the command reaches the Python package that belongs to it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace conrod::tools {

/// The interpreter that $CONROD_PYTHON names, or else that of the build folder or the pip
/// installation that holds this command, or else python3. Fails if there is none.
std::string find_python();

/// The command line on which `python` runs `main()` of one of the package's modules. A package
/// in this command's build folder is put on $PYTHONPATH for it.
std::vector<std::string> python_command(const std::string& python, const std::string& module);

}  // namespace conrod::tools
