// How much a file may ask for. Each limit lies well above what real models need, and
// docs/reliability.md says what happens past it.
#pragma once

#include <cstdint>

namespace conrod::limits {

/// Levels of subgraphs and function calls together, of parts lowered at run time, and of JSON.
constexpr int kNesting = 100;

/// Of any tensor, also one that a lowering makes on its way.
constexpr int kRank = 128;
/// Of any tensor, counting each empty or free axis as 1. Their bytes are then far from overflow.
constexpr int64_t kElements = int64_t{1} << 48;

/// In a model, with each call of a function written out.
constexpr int64_t kNodes = 1'000'000;
/// A file's declared tensors, weights, attributes and functions together, and its declared axes.
/// Each may take two bytes there, and a hundred times as many once read.
constexpr int64_t kParts = 1'000'000;
constexpr int64_t kDeclaredAxes = 2'000'000;
/// The core operations that lowering may ask for: so many, and more for each node, up to a ceiling.
constexpr int64_t kOperations = 200'000;
constexpr int64_t kOperationsPerNode = 256;
constexpr int64_t kMostOperations = 5'000'000;
/// Calls of functions make the nodes count for at most so many times those in the file.
constexpr int64_t kCallsPerNode = 8;
/// In a list that is taken apart while lowering: sizes, or the items of a sequence.
constexpr int64_t kItems = 1 << 16;

/// The bytes that folding may create, or spend as long on: so many, and more for each byte of
/// weights. The rest is left to the run.
constexpr int64_t kFolded = int64_t{128} << 20;
constexpr int64_t kFoldedPerByte = 512;
/// The same for making sparse tensors dense, past which a model is refused.
constexpr int64_t kDensified = int64_t{128} << 20;
constexpr int64_t kDensifiedPerByte = 1024;
/// The same for external weights, many of which may name the same bytes.
constexpr int64_t kExternal = int64_t{128} << 20;
constexpr int64_t kExternalPerByte = 64;

/// The sets of shapes that an engine is tuned for. Each takes a plan.
constexpr int64_t kShapeSets = 1024;

/// The symbols and operators of a size's formula, written out. A node whose sizes take more is
/// lowered when the model runs, and they are numbers.
constexpr int64_t kFormulaLength = 1 << 15;
constexpr int kFormulaDepth = 100;

/// The source nodes that one core operation names.
constexpr int64_t kOrigins = 1024;

}  // namespace conrod::limits
