"""cut_trace.py TRACE OUT: makes a fixture from the last step of a trace of scripts/record_steps.py.

It keeps the events and arguments that warpgauge-explain reads, and no other metadata.
"""

import gzip
import json
import sys
from pathlib import Path

ARGS = ("External id", "correlation", "device", "bytes", "Input Dims", "Input Strides",
        "Input type", "Concrete Inputs")  # fmt: skip
CARD = ("id", "name", "computeMajor", "computeMinor", "numSms")
GPU = ("kernel", "gpu_memcpy", "gpu_memset")
MARKS = ("user_annotation", "overhead")
CALLERS = ("convolution", "_scaled_dot_product", "aten::linear", "aten::embedding")


def cut(trace):
    events = [event for event in trace["traceEvents"] if event.get("ph") == "X"]
    marks = (event for event in events if event["cat"] == "user_annotation")
    start = max(mark["ts"] for mark in marks if mark["name"].startswith("ProfilerStep#"))
    events = [event for event in events if event["ts"] >= start]
    work = [event["args"] for event in events if event["cat"] in GPU]
    operators, calls = ({args.get(key) for args in work} for key in ARGS[:2])

    def is_read(event):
        if event["cat"] == "cpu_op":
            is_caller = any(word in event["name"] for word in CALLERS)
            return is_caller or event["args"]["External id"] in operators
        return event["cat"] in GPU + MARKS or event.get("args", {}).get("correlation", -1) in calls

    def scrub(event):
        args = {key: value for key, value in event.get("args", {}).items() if key in ARGS}
        names = {"cat": event["cat"], "name": event["name"][:160]}
        times = {"ts": round(event["ts"] - start, 2), "dur": round(event["dur"], 2)}
        thread = threads.setdefault(event["tid"], len(threads))
        return {**names, "tid": thread, **times, "args": args}

    threads = {}
    cards = [{key: card[key] for key in CARD} for card in trace["deviceProperties"]]
    return {"deviceProperties": cards, "traceEvents": list(map(scrub, filter(is_read, events)))}


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    text = json.dumps(cut(json.loads(gzip.decompress(source.read_bytes()))), separators=",:")
    target.write_bytes(gzip.compress(text.encode(), mtime=0))
