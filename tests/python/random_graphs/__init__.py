"""Seeded random ONNX graphs, run through Conrod and compared with ONNX Runtime.

From tests/python, `python -m random_graphs --count 20000` runs any range of seeds.
"""

import os

# ONNX Runtime would otherwise report to its maker as soon as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
