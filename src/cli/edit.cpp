#include "tools/rewrite/edit.h"

#include "base/error.h"
#include "console.h"
#include "onnx/editing.h"
#include "subject.h"

namespace conrod::cli {
namespace {

using Arguments = std::vector<std::string>;

/// Arguments such as NAME=VALUE. A name may hold an equals sign itself.
template <class Parse>
auto by_name(const char* option, const Arguments& arguments, Parse parse) {
  std::map<std::string, decltype(parse(""))> values;
  for (const std::string& argument : arguments) {
    const size_t sign = argument.rfind('=');
    CONROD_CHECK(sign != std::string::npos && sign > 0,
                 "{} {} names no tensor\n  put the tensor's name and = before the value", option,
                 in_quotes(argument));
    const std::string name = argument.substr(0, sign);
    CONROD_CHECK(values.emplace(name, parse(argument.substr(sign + 1))).second,
                 "{} is given twice for {}\n  give it once", option, in_quotes(name));
  }
  return values;
}

/// Each argument is a tensor's name, or else a list of names with commas.
Arguments names_in(const Arguments& arguments, const onnx::NameSet& tensors) {
  Arguments names;
  for (const std::string& argument : arguments) {
    const Arguments items =
        tensors.contains(argument) ? Arguments{argument} : tools::split_list(argument, ',');
    names.insert(names.end(), items.begin(), items.end());
  }
  return names;
}

class Edit : public Command {
 public:
  void declare(Options& options) override {
    subject_.declare(options, "MODEL");
    options.value("-o,--output", "OUT.onnx", &output_, "The file to write");
    options.value("--input-type", "NAME=float32", &input_types_,
                  "Change an input's type, with a cast");
    options.value("--output-type", "NAME=float32", &output_types_, "The same for an output");
    options.value("--input-shape", "NAME=1x3xHxW", &input_shapes_,
                  "Fix sizes with numbers, and free them with names");
    options.value("--inputs", "A,B", &edits_.inputs, "Cut off what comes before these tensors");
    options.value("--outputs", "A,B", &edits_.outputs, "Cut off what comes after these tensors");
    options.value("--expose", "A,B", &edits_.exposed, "Add these tensors to the outputs");
    options.value("--rename", "OLD=NEW", &new_names_, "Rename a tensor, after all other edits");
    options.value("--weights", "inside|external", &weights_,
                  "Keep the weights in the model's file, or beside it");
    options.check([this] { finish(); });
  }

  ExitCode run() override {
    onnx::Model model = subject_.read();
    tools::check_destination(output_, subject_.file(), tools::weight_files(model));
    const onnx::NameSet tensors = onnx::defined_names(model.graph);
    for (Arguments* list : {&edits_.inputs, &edits_.outputs, &edits_.exposed}) {
      *list = names_in(*list, tensors);
    }
    const tools::Rewritten result = tools::edit(std::move(model), edits_, subject_.placement());
    print(tools::as_text(result) + tools::write(result, output_));
    return kDone;
  }

 private:
  void finish() {
    CONROD_CHECK(!output_.empty(), "no output is named\n  add -o OUT.onnx");
    edits_.input_types = by_name("--input-type", input_types_, tools::parse_dtype);
    edits_.output_types = by_name("--output-type", output_types_, tools::parse_dtype);
    edits_.input_shapes = by_name("--input-shape", input_shapes_, tools::parse_dimensions);
    edits_.new_names = by_name("--rename", new_names_, [](std::string name) { return name; });
    if (weights_) edits_.weights = tools::parse_weights(*weights_);
  }

  Subject subject_;
  std::string output_;
  Arguments input_types_;
  Arguments output_types_;
  Arguments input_shapes_;
  Arguments new_names_;
  std::optional<std::string> weights_;
  tools::Edits edits_;
};

const Listing kEdit("edit", "Change a model's inputs, outputs or weights file", make<Edit>);

}  // namespace
}  // namespace conrod::cli
