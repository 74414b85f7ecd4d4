#pragma once

#include <string>
#include <vector>

namespace conrod {

bool is_folder(const std::string& path);

/// The files in a folder and in its subfolders, relative to it. A folder's own come first, in the
/// order that people count in: 2.jpg before 10.jpg. Hidden files and folders are left out.
std::vector<std::string> files_under(const std::string& folder);

/// Makes the folder and its parents, unless they exist.
void make_folder(const std::string& path);

}  // namespace conrod
