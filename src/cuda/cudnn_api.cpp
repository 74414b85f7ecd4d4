#include "cuda/cudnn_api.h"

namespace conrod::cuda::cudnn {
namespace {

std::vector<void*> handles_of(const std::vector<Descriptor>& descriptors) {
  std::vector<void*> handles;
  handles.reserve(descriptors.size());
  for (const Descriptor& descriptor : descriptors) handles.push_back(descriptor.get());
  return handles;
}

}  // namespace

const Api* find_api() {
  static const Api* const found = []() -> const Api* {
    const auto library = open_nvidia_library({"libcudnn.so.9"});
    return library ? new Api{*library} : nullptr;
  }();
  return found;
}

Descriptor::Descriptor(Kind kind) {
  void* handle = nullptr;
  find_api()->create(kind, &handle);
  handle_ = {handle, [](void* owned) { find_api()->destroy.status(owned); }};
}

Descriptor& Descriptor::set(Field field, const std::vector<Descriptor>& parts) {
  parts_.insert(parts_.end(), parts.begin(), parts.end());
  return set(field, Type::Descriptor, handles_of(parts));
}

Descriptor& Descriptor::finalise() {
  find_api()->finalise(get());
  return *this;
}

int64_t Descriptor::number(Field field) const {
  int64_t value = 0;
  int64_t count = 0;
  find_api()->get(get(), field, Type::Int64, 1, &count, &value);
  return value;
}

std::vector<int> Descriptor::notes(Field field, Type type) const {
  int64_t count = 0;
  find_api()->get(get(), field, type, 0, &count, nullptr);
  std::vector<int> found(count);
  if (count > 0) find_api()->get(get(), field, type, count, &count, found.data());
  return found;
}

std::vector<Descriptor> Descriptor::parts(Field field, Kind kind, int64_t most) const {
  std::vector<Descriptor> found;
  for (int64_t i = 0; i < most; ++i) found.emplace_back(kind).parts_ = {*this};
  int64_t count = 0;
  find_api()->get(get(), field, Type::Descriptor, most, &count, handles_of(found).data());
  found.erase(found.begin() + std::min(count, most), found.end());
  return found;
}

}  // namespace conrod::cuda::cudnn
