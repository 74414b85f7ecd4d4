#include "tools/serving/contract.h"

#include "engine/engine_file.h"
#include "engine/plugin.h"
#include "onnx/reader.h"
#include "tools/serving/rows.h"

namespace conrod::tools {

Contract read_contract(const std::string& engine_path) {
  const engine::Imported imported = engine::import_saved(
      onnx::parse_model(engine::read_engine_file(engine_path).model, engine_path), engine_path);
  Contract contract = {.inputs = imported.signature.inputs(),
                       .outputs = imported.signature.outputs(),
                       .batching_obstacle = batching_obstacle(imported.graph)};
  for (const engine::Port& output : contract.outputs) {
    contract.starts_with_row.push_back(starts_with_row(imported.graph, output.type));
  }
  return contract;
}

}  // namespace conrod::tools
