// The syntax of the values that trtexec's flags take.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/function_ref.h"
#include "engine/signature.h"

namespace conrod::cli::trtexec {

/// In the order given. A name may hold one * as a wildcard.
template <class T>
using ByName = std::vector<std::pair<std::string, T>>;

/// At each separator that is not between single quotes.
std::vector<std::string> split(std::string_view text, char separator);

/// From "name:value,name:value". An entry splits at its last colon, and single quotes are dropped.
ByName<std::string> parse_pairs(std::string_view text);
/// From "a:1x3x224x224,b:scalar".
ByName<Shape> parse_shapes(std::string_view text);

double parse_number(std::string_view text, double least, double most);
int parse_integer(std::string_view text, int least, int most);
/// Fails, listing `choices`, unless `text` is one of them.
std::string parse_choice(std::string_view text, const std::vector<std::string_view>& choices);

/// From "fp16:chw,int32:chw". An entry with a layout alone leaves its type as it is.
std::vector<std::optional<DType>> parse_formats(std::string_view text);
/// As in "fp16".
std::string format_name(DType dtype);

/// For each port that an entry names, that entry's index. An exact name comes before a wildcard.
/// `refuse` is given any name that fits no port.
std::map<std::string, size_t> match_names(const std::vector<std::string>& names,
                                          const std::vector<engine::Port>& ports,
                                          FunctionRef<void(const std::string&)> refuse);

/// The entries under the real names of the model's inputs, or of its outputs.
template <class T>
std::map<std::string, T> resolve(const ByName<T>& entries, const engine::Signature& signature,
                                 bool outputs = false) {
  std::vector<std::string> names;
  for (const auto& entry : entries) names.push_back(entry.first);
  const auto refuse = [&](const std::string& name) {
    outputs ? signature.output_index(name) : signature.input_index(name);
  };
  std::map<std::string, T> resolved;
  for (const auto& [name, index] :
       match_names(names, outputs ? signature.outputs() : signature.inputs(), refuse)) {
    resolved[name] = entries[index].second;
  }
  return resolved;
}

}  // namespace conrod::cli::trtexec
