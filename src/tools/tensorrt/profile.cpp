#include "tools/tensorrt/profile.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/unavailable.h"
#include "engine/json_depth.h"
#include "engine/json_integers.h"
#include "tools/tensorrt/sizes.h"

namespace conrod::tools::tensorrt {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Range, min, opt, max, is_guess)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Envelope, profiles, implicit_batch)

namespace {

using Json = nlohmann::json;

constexpr const char* kLabel = "tensorrt";

void check_order(const std::string& name, const Range& range) {
  const auto at_most = [](const Shape& a, const Shape& b) {
    return std::ranges::equal(a, b, std::less_equal<>());
  };
  CONROD_CHECK(at_most(range.min, range.opt) && at_most(range.opt, range.max),
               "the profile of {} is out of order: min [{}], opt [{}], max [{}]\n"
               "  give shapes of one rank, with min <= opt <= max on every axis",
               in_quotes(name), join(range.min, ","), join(range.opt, ","), join(range.max, ","));
}

Envelope parse_envelope(const std::string& text) {
  engine::check_json_depth(text);
  const Json json = Json::parse(text);
  CONROD_CHECK(engine::has_only_integers(json), "a size is not a 64-bit integer");
  return json.get<Envelope>();
}

}  // namespace

void store(const Envelope& envelope, engine::Choices& choices) {
  choices.labels[kLabel] = Json(envelope).dump(-1, ' ', false, Json::error_handler_t::replace);
}

Envelope envelope_of(const engine::Choices& choices) {
  Envelope envelope;
  try {
    if (choices.labels.contains(kLabel)) envelope = parse_envelope(choices.labels.at(kLabel));
  } catch (const Unavailable&) {
    throw;
  } catch (const std::exception& error) {
    fail("the engine's profiles cannot be read: {}\n  build it again", printable(error.what()));
  }
  if (envelope.profiles.empty()) envelope.profiles.emplace_back();
  for (const Profile& profile : envelope.profiles) {
    for (const auto& [name, range] : profile) check_order(name, range);
  }
  return envelope;
}

Corner corner_of(const Profile& profile, Shape Range::*end,
                 const std::set<std::string>& shape_tensors) {
  Corner corner;
  for (const auto& [name, range] : profile) {
    (shape_tensors.contains(name) ? corner.values : corner.shapes)[name] = range.*end;
  }
  return corner;
}

void check_profile(const Profile& profile, const engine::Signature& signature,
                   const std::set<std::string>& shape_tensors) {
  for (const auto end : {&Range::opt, &Range::min, &Range::max}) {
    const Corner corner = corner_of(profile, end, shape_tensors);
    signature.bind(corner.shapes);
    for (const auto& [name, values] : corner.values) {
      shape_tensor(signature.inputs()[signature.input_index(name)], values);
    }
  }
  for (const auto& [name, range] : profile) check_order(name, range);
}

}  // namespace conrod::tools::tensorrt
