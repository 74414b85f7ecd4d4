"""On the path only under `python -m conrod.tensorrt`."""

import sys

import conrod.tensorrt

sys.modules[__name__] = conrod.tensorrt
