// TensorRT's optimization profiles, and how an engine file keeps them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/signature.h"

namespace conrod::tools::tensorrt {

/// An input's shapes, or a shape tensor's values.
struct Range {
  Shape min;
  Shape opt;
  Shape max;
  /// The user left it open, so `max` is no promise of theirs.
  bool is_guess = false;
};

/// By the name of the input.
using Profile = std::map<std::string, Range>;

/// What a script may ask of an engine later, beyond what the model says.
struct Envelope {
  std::vector<Profile> profiles;
  /// The most samples in a call with an implicit batch, as before TensorRT 7. Otherwise 0.
  int64_t implicit_batch = 0;
};

void store(const Envelope& envelope, engine::Choices& choices);
/// An engine that was built without profiles has one that is empty.
Envelope envelope_of(const engine::Choices& choices);

/// One end of each range, such as `&Range::opt`, split by what the numbers mean.
struct Corner {
  engine::Shapes shapes;
  engine::Shapes values;
};
Corner corner_of(const Profile& profile, Shape Range::*end,
                 const std::set<std::string>& shape_tensors);

/// Fails unless the profile's names and shapes fit the model, and min <= opt <= max.
void check_profile(const Profile& profile, const engine::Signature& signature,
                   const std::set<std::string>& shape_tensors);

}  // namespace conrod::tools::tensorrt
