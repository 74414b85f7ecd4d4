// conrod._native.nvidia, which also tells the library where this interpreter keeps its packages.
#include "cuda/installed.h"
#include "part.h"

namespace conrod::python {
namespace {

std::vector<std::string> package_folders() {
  const nb::object encode = nb::module_::import_("os").attr("fsencode");
  std::vector<std::string> folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    if (!nb::isinstance<nb::str>(entry)) continue;
    const auto folder = nb::cast<nb::bytes>(encode(entry));
    if (view_of(folder).starts_with('/')) folders.emplace_back(view_of(folder));
  }
  return folders;
}

nb::dict paths() {
  nb::dict found;
  for (const cuda::NvidiaLibrary& library : cuda::find_nvidia_libraries()) {
    if (!library.path.empty()) found[library.title.c_str()] = decode(library.path);
  }
  return found;
}

void define_nvidia(nb::module_& module) {
  cuda::add_package_folders(package_folders());
  module.def("paths", paths);
}

const Part kNvidia("nvidia", define_nvidia);

}  // namespace
}  // namespace conrod::python
