#include "base/folder.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace conrod {
namespace {

namespace fs = std::filesystem;

/// Pads each run of digits with zeros, so that names sort by their numbers.
std::pair<std::string, std::string> counting_key(const std::string& name) {
  constexpr size_t kDigits = 20;
  std::string key;
  for (size_t at = 0; at < name.size();) {
    const size_t digits = std::strspn(name.c_str() + at, "0123456789");
    if (digits > 0) key.append(kDigits - std::min(digits, kDigits), '0');
    key += name.substr(at, std::max<size_t>(digits, 1));
    at += std::max<size_t>(digits, 1);
  }
  return {key, name};
}

/// `above` are the folders on the way here, to which a link may lead back.
void collect(const fs::path& folder, const std::string& prefix, std::vector<fs::path> above,
             std::vector<std::string>& files) {
  const fs::path real = fs::canonical(folder);
  if (std::ranges::count(above, real) > 0) return;
  above.push_back(real);
  std::vector<std::pair<std::string, std::string>> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.path().filename();
    if (!name.starts_with('.')) names.push_back(counting_key(name));
  }
  std::ranges::sort(names);
  std::vector<std::string> subfolders;
  for (const auto& [key, name] : names) {
    if (is_folder(folder / name)) {
      subfolders.push_back(name);
    } else {
      files.push_back(prefix + name);
    }
  }
  for (const std::string& name : subfolders) {
    collect(folder / name, fmt::format("{}{}/", prefix, name), above, files);
  }
}

}  // namespace

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::vector<std::string> files_under(const std::string& folder) {
  std::vector<std::string> files;
  try {
    collect(folder, "", {}, files);
  } catch (const fs::filesystem_error& error) {
    const std::string where = error.path1().empty() ? folder : error.path1().string();
    fail("cannot read the folder {}: {}", in_quotes(where), error.code().message());
  }
  return files;
}

void make_folder(const std::string& path) {
  std::error_code error;
  fs::create_directories(path, error);
  CONROD_CHECK(!error, "cannot make the folder {}: {}", in_quotes(path), error.message());
}

}  // namespace conrod
