"""Seeded random ONNX graphs, run through Conrod and compared with ONNX Runtime.

From tests/python, `python -m random_graphs --count 20000` runs any range of seeds.
"""
