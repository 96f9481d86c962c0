"""Writes small traces in the PyTorch profiler's format, with times that the tests choose."""

import json

HALF = "c10::BFloat16"
H100 = {"id": 0, "name": "NVIDIA H100", "computeMajor": 9, "computeMinor": 0, "numSms": 132}


class Trace:
    def __init__(self, **card):
        self.card = H100 | card
        self.events = []
        self.now = 1000.0

    def event(self, cat, name, dur, ts=None, **args):
        start = self.now if ts is None else ts
        event = {"ph": "X", "cat": cat, "name": name, "pid": 1, "tid": 1, "ts": start, "dur": dur}
        self.events.append(event | {"args": args})

    def op(self, name, dims, kernels, dtype=HALF, strides=(), values=(), cat="kernel", **args):
        """Its kernels, a dict of names and times, run back to back."""
        links = {"External id": len(self.events) + 1}
        inputs = {"Input Dims": dims, "Input Strides": strides, "Concrete Inputs": values}
        self.event("cpu_op", name, 1, **links, **inputs, **{"Input type": [dtype] * len(dims)})
        for kernel, time_us in kernels.items():
            self.event(cat, kernel, time_us, **links, **args)
            self.now += time_us
        return self

    def linear(self, m, n, k, time_us, dtype=HALF, kernel="gemm"):
        return self.op("aten::mm", [[m, k], [k, n]], {kernel: time_us}, dtype, [[k, 1], [1, k]])

    def save(self, folder, **metadata):
        path = folder / "trace.json"
        content = {"deviceProperties": [self.card], "traceEvents": self.events, **metadata}
        path.write_text(json.dumps(content))
        return path
