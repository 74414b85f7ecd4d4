"""Times Conrod beside its peers, on the same models and inputs, in one run."""

import os

# ONNX Runtime would otherwise report to its maker as soon as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
