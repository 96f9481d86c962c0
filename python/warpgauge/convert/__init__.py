"""Layer tables for warpgauge-model, from PyTorch modules and ONNX files.

Each front end imports only its own framework: `warpgauge.convert.pytorch.from_torch`, and
`warpgauge.convert.onnx_file.from_onnx`.
"""
