#pragma once

#include "part.h"
#include "tools/sample_set.h"

namespace conrod::python {

/// The samples that `_samples.source` describes. It needs the GIL.
tools::SampleSet samples_from(nb::handle source, const engine::Signature& signature,
                              const std::vector<engine::Shapes>& tuned);

}  // namespace conrod::python
