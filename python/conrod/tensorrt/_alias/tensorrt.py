"""On the path only under `python -m conrod.tensorrt`."""

import sys

import conrod.tensorrt

sys.modules["tensorrt"] = sys.modules["tensorrt.tensorrt"] = conrod.tensorrt
