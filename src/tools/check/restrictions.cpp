#include "tools/check/restrictions.h"

#include <algorithm>
#include <array>
#include <set>

#include "tools/check/use.h"

namespace conrod::tools {
namespace {

using Ints = std::vector<int64_t>;

struct Restriction {
  /// Between spaces.
  std::string_view operators;
  bool (*applies)(const Use&);
  /// What follows the release's name. "{}" stands for the operator.
  std::string_view limit;
  std::string_view remedy;
  /// The first release without it, and the first with it.
  std::optional<Target> lifted = {};
  Target since = {};
  Finding::Kind kind = Finding::Kind::Refused;
};

constexpr std::string_view kFold =
    "make it one: conrod simplify does, if it follows from constants";
constexpr std::string_view kFixSizes = "fix the input's sizes with conrod edit --input-shape";
constexpr std::string_view kCast = "cast its operands to float32";
constexpr std::string_view kSpellOut = "export it as simpler operators";
constexpr std::string_view kDecide =
    "run conrod simplify, which inlines it if shapes decide it, or make its branches alike";

template <size_t... I>
bool computed(const Use& use) {
  return (use.is_computed(I) || ...);
}
template <size_t I>
bool varying(const Use& use) {
  return use.varies(I);
}
bool takes_integers(const Use& use) { return use.is_integer(0); }
bool gives_more(const Use& use) { return use.has_second_output(); }
bool reduces(const Use& use) { return use.text("reduction", "none") != "none"; }

bool has_ellipsis_or_diagonal(const Use& use) {
  const std::string equation = use.text("equation");
  std::set<char> term;
  for (const char label : equation.substr(0, equation.find('-'))) {
    if (label == ',') term.clear();
    if (label != ' ' && !term.insert(label).second) return true;
  }
  return false;
}

bool has_capital_labels(const Use& use) {
  return std::ranges::any_of(use.text("equation"), [](char c) { return c >= 'A' && c <= 'Z'; });
}

/// Before opset 11, Resize has two inputs and only the plain mode.
bool resizes_unplainly(const Use& use) {
  if (!use.has_input(2) && !use.has_input(3)) return false;
  return use.text("coordinate_transformation_mode") != "asymmetric" ||
         (use.text("mode", "nearest") == "nearest" && use.text("nearest_mode") != "floor");
}

bool resizes_unusually(const Use& use) {
  const std::string mode = use.text("coordinate_transformation_mode");
  return use.number("antialias") != 0 || mode == "tf_crop_and_resize" ||
         mode == "half_pixel_symmetric" ||
         use.text("keep_aspect_ratio_policy", "stretch") != "stretch";
}

bool scales_some_axes(const Use& use) {
  const auto axes = use.attribute<Ints>("axes");
  return use.is_computed(2) && !axes.empty() &&
         (std::ssize(axes) < use.rank(0) || !std::ranges::is_sorted(axes));
}

/// Counted from the last axis, which is 1.
std::set<size_t> padded_axes(const Use& use) {
  std::vector<double> pads = use.values(1);
  for (const int64_t pad : use.attribute<Ints>("pads")) pads.push_back(static_cast<double>(pad));
  std::set<size_t> axes;
  const size_t rank = pads.size() / 2;
  for (size_t i = 0; i < 2 * rank; ++i) {
    if (pads[i] != 0) axes.insert(rank - i % rank);
  }
  return axes;
}

bool pads_unplainly(const Use& use) {
  return use.text("mode", "constant") != "constant" || use.has_nonzero(2) ||
         use.attribute<float>("value") != 0 || padded_axes(use).size() > 2;
}

bool pads_early_axes(const Use& use) {
  const std::set<size_t> axes = padded_axes(use);
  return !pads_unplainly(use) && !axes.empty() && *axes.rbegin() > 2;
}

bool is_dilated(const Use& use) {
  return std::ranges::any_of(use.attribute<Ints>("dilations"), [](int64_t d) { return d != 1; });
}

template <class T>
bool halves_differ(const std::vector<T>& list) {
  const auto middle = list.begin() + std::ssize(list) / 2;
  return !std::equal(list.begin(), middle, middle, list.end());
}

bool directions_differ(const Use& use) {
  return use.text("direction") == "bidirectional" &&
         halves_differ(use.attribute<std::vector<std::string>>("activations"));
}

bool has_free_length(const Use& use) {
  const int rank = use.rank(0);
  const int64_t axis = use.number("axis", -1);
  return axis >= -rank && axis < rank && !use.type(0)->shape[(axis + rank) % rank].is_constant();
}

bool attends_unusually(const Use& use) {
  return use.rank(0) == 3 || use.has_input(4) || use.has_input(6) || use.has_second_output() ||
         use.attribute<float>("softcap") != 0;
}

bool has_many_boxes(const Use& use) {
  constexpr int64_t kMostBoxes = 5000;
  return use.rank(0) == 3 && ir::proves_at_most(kMostBoxes + 1, use.type(0)->shape[1]);
}

// clang-format off
constexpr auto kRestrictions = std::to_array<Restriction>({
    {"If", [](const Use& use) { return use.is_computed(0) && use.branches_differ_in_rank(); },
     "needs both branches of {} to give the same rank", kDecide},
    {"If", [](const Use& use) { return use.is_computed(0) && use.branches_do_not_broadcast(); },
     "needs the branches of {} to give shapes that broadcast", kDecide, Target{9, 0}},
    {"If", [](const Use& use) { return use.is_computed(0) && use.branches_share_a_name(); },
     "needs the branches of {} to give their outputs different names", "rename one of the two"},
    {"Loop", [](const Use& use) { return use.carries_a_changing_shape(); },
     "needs what {} carries to keep one shape",
     "carry a value of the full size, or unroll the loop: conrod simplify does if it has one trip"},
    {"Loop", [](const Use& use) { return use.stacks_an_unknown_count(); },
     "cannot stack the results of a {} whose number of trips depends on data",
     "give it a fixed trip count and no condition"},

    {"TopK", computed<1>, "needs the K of {} to be a constant in the file",
     "take a fixed K, and slice the result", Target{8, 6}},
    {"TopK", [](const Use& use) { return !use.values(1).empty() && use.values(1)[0] > 3840; },
     "takes a K of at most 3840 in {}", "ask for fewer"},
    {"TopK", [](const Use& use) { return use.number("sorted", 1) == 0; },
     "only has a sorted {}", "set sorted to 1", {}, {10, 0}},
    {"ArgMax ArgMin TopK", takes_integers, "takes only floats in {}", kCast, Target{8, 6}},
    {"NonMaxSuppression", has_many_boxes, "looks only at the 5000 best boxes of an image in {}",
     "check that the results agree, or raise the score threshold", {}, {8, 5},
     Finding::Kind::Warning},

    {"Einsum Resize", takes_integers, "takes only floats in {}", kCast},
    {"Einsum", has_capital_labels, "takes only lower-case labels in {}", "relabel the equation"},
    {"Einsum", has_ellipsis_or_diagonal, "takes no ellipsis or diagonal in {}", kSpellOut,
     Target{10, 12}},
    {"Resize", resizes_unplainly, "has {} only with asymmetric coordinates, rounded down",
     "export it at opset 10, which changes its results", Target{8, 0}},
    {"Resize", [](const Use& use) { return use.text("mode") == "cubic"; }, "has no cubic {}",
     "resize linearly", Target{8, 5}},
    {"Resize", resizes_unusually,
     "has no {} with antialias, tf_crop_and_resize, half_pixel_symmetric or a kept aspect ratio",
     "export it without that"},
    {"Resize", scales_some_axes, "takes computed scales in {} only for all axes, in order",
     "give a scale for every axis"},
    {"Pad", pads_unplainly, "has {} only with zeros, on two axes at most",
     "export it as Slice and Concat", Target{8, 2}},
    {"Pad", pads_early_axes, "has {} only on the last two axes",
     "transpose around it, or export it as Concat", Target{8, 0}},
    {"Pad", [](const Use& use) { return use.text("mode") == "wrap"; }, "has no {} that wraps",
     "export it as Slice and Concat", Target{10, 0}, {8, 2}},

    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSum ReduceSumSquare",
     computed<1>, "needs the axes of {} to be a constant in the file", kFold},
    {"Squeeze Unsqueeze", [](const Use& use) { return use.has_input(1); },
     "needs the axes of {} as an attribute", "export the model at opset 11", Target{8, 0}},
    {"Squeeze Unsqueeze", computed<1>, "needs the axes of {} to be a constant in the file", kFold,
     Target{10, 7}, {8, 0}},
    {"CumSum", computed<1>, "needs the axis of {} to be a constant in the file", kFold,
     Target{10, 8}},
    {"Squeeze Unsqueeze", varying<1>, "must know the axes of {} when it builds",
     "make them a constant", {}, {10, 7}},
    {"CumSum", varying<1>, "must know the axis of {} when it builds", "make it a constant", {},
     {10, 8}},
    {"Slice", computed<3>, "needs the axes of {} to be a constant in the file", kFold,
     Target{10, 3}},
    {"Pad", computed<3>, "needs the axes of {} to be a constant in the file", kFold, Target{10, 4}},
    {"Split", computed<1>, "needs the sizes of {} to be a constant in the file", kFold,
     Target{8, 2}},
    {"Clip", computed<1, 2>, "needs each bound of {} to be a constant in the file",
     "export it as Max and Min", Target{8, 2}},
    {"ConvTranspose", computed<1>, "needs the weight of {} to be a constant in the file", kFold,
     Target{8, 0}},
    {"InstanceNormalization", computed<1, 2>,
     "needs the scale and the bias of {} each to be a constant in the file", kFold, Target{8, 6}},
    {"DequantizeLinear QuantizeLinear", computed<1, 2>,
     "needs the scale and the zero point of {} each to be a constant in the file", kFold,
     Target{8, 0}},
    {"Range", [](const Use& use) { return use.type(0) && !use.is_integer(0) && computed<0, 1, 2>(use); },
     "has {} on floats only for constants", "count in integers, and cast", Target{8, 4}},
    {"OneHot", varying<1>, "must know the depth of {} when it builds", "make it a constant"},
    {"STFT", computed<1, 2>, "needs the step and the window of {} each to be a constant in the file",
     kFold},
    {"STFT", [](const Use& use) { return use.rank(0) == 3 && use.type(0)->shape[2] == 2; },
     "takes only a real signal in {}", "transform its two parts apart"},
    {"Dropout", [](const Use& use) { return use.is_computed(2) || use.has_nonzero(2); },
     "has no training mode in {}", "export the model for inference"},
    {"Hardmax", has_free_length, "must know the length of the axis of {} when it builds", kFixSizes},
    {"EyeLike", [](const Use& use) { return use.has_free_axis(0); }, "needs a fixed shape in {}",
     kFixSizes},
    {"ReverseSequence", [](const Use& use) { return use.has_free_axis(0); },
     "needs a fixed shape in {}", kFixSizes, Target{8, 6}},

    {"AveragePool LpPool MaxPool", is_dilated, "has no dilated {}", kSpellOut},
    {"AveragePool MaxPool", [](const Use& use) { return use.rank(0) > 5; },
     "has {} over three axes at most", kSpellOut},
    {"LayerNormalization MaxPool", gives_more, "gives only the first output of {}",
     "drop the others, or compute them apart"},
    {"GridSample", [](const Use& use) { return use.rank(0) > 0 && use.rank(0) != 4; },
     "has {} only for pictures, of rank 4", kSpellOut},
    {"DeformConv",
     [](const Use& use) { return use.rank(0) > 4 || halves_differ(use.attribute<Ints>("pads")); },
     "has {} only over one or two axes, padded alike at both ends", kSpellOut},
    {"ScatterND", reduces, "has no reduction in {}", "use ScatterElements, or a dense sum"},
    {"ScatterElements", reduces, "has no reduction in {}", kSpellOut, Target{10, 0}},
    {"DequantizeLinear QuantizeLinear", [](const Use& use) { return use.has_nonzero(2); },
     "needs the zero point of {} to be 0", "quantise symmetrically"},
    {"GRU LSTM RNN", directions_differ, "needs the same activations in both directions of {}",
     "export each direction as a node of its own"},
    {"LSTM", [](const Use& use) { return use.number("input_forget") + use.number("layout") != 0; },
     "needs input_forget and layout to be 0 in {}", "export it without them"},
    {"Attention", attends_unusually,
     "has {} only at rank 4, with no cache, lengths, softcap or second output", kSpellOut},
    {"TensorScatter",
     [](const Use& use) {
       return use.rank(0) > 0 && (use.rank(0) != 4 || (use.number("axis", -2) + 4) % 4 != 2);
     },
     "has {} only at rank 4, along axis -2", kSpellOut},
    {"RandomNormal RandomNormalLike RandomUniform RandomUniformLike",
     [](const Use& use) { return use.has_attribute("seed"); }, "ignores the seed of {}",
     "give the random numbers as an input, if they must repeat", {}, {}, Finding::Kind::Warning},
});
// clang-format on

}  // namespace

std::string or_move_on(std::string remedy, std::optional<Target> lifted) {
  return lifted ? fmt::format("{}; or move to {}", remedy, *lifted) : std::move(remedy);
}

void find_restricted_uses(const Site& site, const Target& target, Findings& findings) {
  const std::string& op_type = site.node->op_type;
  const std::string word = " " + op_type + " ";
  const Use use(site);
  // From 9.0 on, a condition that the builder can work out lifts the limits on the branches.
  if (op_type == "If" && target >= Target{9, 0} && !use.values(0).empty()) return;
  for (const Restriction& rule : kRestrictions) {
    if (target < rule.since || (rule.lifted && target >= *rule.lifted)) continue;
    if (fmt::format(" {} ", rule.operators).find(word) == std::string::npos) continue;
    if (!rule.applies(use)) continue;
    findings.push_back(
        {rule.kind, site.path(),
         fmt::format("{} {}", target, fmt::format(fmt::runtime(rule.limit), op_type)),
         or_move_on(std::string(rule.remedy), rule.lifted)});
  }
}

}  // namespace conrod::tools
