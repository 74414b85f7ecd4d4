// This program, and handing over to another.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace conrod {

/// The folder that holds this program, with every link followed.
std::string program_folder();

/// The program `name` in `folder`, or else in a folder of $PATH. A name with a slash is a path.
std::optional<std::string> find_program(const std::string& name, const std::string& folder = "");

/// Puts `folder` in front of a list such as $PYTHONPATH, for the programs that this one starts.
void prepend_to_path_variable(const char* variable, const std::string& folder);

/// Becomes the program whose path is the first of `arguments`, or fails.
[[noreturn]] void hand_over_to(std::vector<std::string> arguments);

/// Whether this program is linked statically, and so can load no shared library.
bool is_static_program();

/// The processor's family, such as "x86_64" or "aarch64", after the system's name and release.
std::string system_description();

/// What the firmware of a board such as a Jetson says under `property` of its device tree, or
/// nothing. The items of a list are separated by spaces.
std::string board_property(const std::string& property);

}  // namespace conrod
