"""Decodes a PyTorch profiler trace, and joins the GPU's work to the operators that launched it."""

import bisect
import collections
import dataclasses
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from warpgauge.errors import InputError
from warpgauge.explain.step import Card

GPU_CATEGORIES = ("kernel", "gpu_memcpy", "gpu_memset")
NO_ARGS = msgspec.Raw(b"{}")


class Event(msgspec.Struct, gc=False):
    """`args` is most of a trace, and is decoded only where it is needed."""

    cat: str = ""
    name: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: float = 0
    dur: float = 0
    args: msgspec.Raw = NO_ARGS

    @property
    def end(self) -> float:
        return self.ts + self.dur


class Device(msgspec.Struct, rename="camel"):
    id: int = 0
    name: str = ""
    compute_major: int = 0
    compute_minor: int = 0
    num_sms: int = 0


class TraceFile(msgspec.Struct, rename="camel"):
    trace_events: list[Event] | None = None
    device_properties: list[Device] = []


class Links(msgspec.Struct, gc=False):
    external_id: int = msgspec.field(default=0, name="External id")
    correlation: int = 0
    device: int = 0
    bytes: int = 0


class Inputs(msgspec.Struct):
    dims: list[list[Any]] = msgspec.field(default=[], name="Input Dims")
    strides: list[list[Any]] = msgspec.field(default=[], name="Input Strides")
    types: list[str] = msgspec.field(default=[], name="Input type")
    values: list[str] = msgspec.field(default=[], name="Concrete Inputs")


decode_links = msgspec.json.Decoder(Links).decode
decode_inputs = msgspec.json.Decoder(Inputs).decode


@dataclasses.dataclass(eq=False, slots=True)
class Operator:
    event: Event
    parent: "Operator | None"

    @property
    def name(self) -> str:
        return self.event.name

    def inputs(self) -> Inputs:
        return decode_inputs(self.event.args)

    def lineage(self) -> Iterator["Operator"]:
        """Itself and its nearest callers."""
        operator: Operator | None = self
        for _ in range(8):
            if operator:
                yield operator
                operator = operator.parent


@dataclasses.dataclass(eq=False, slots=True)
class Work:
    """A kernel, copy or memset."""

    event: Event
    operator: Operator | None
    launch: Event | None
    bytes: int

    @property
    def is_replayed(self) -> bool:
        return self.launch is not None and "GraphLaunch" in self.launch.name


@dataclasses.dataclass
class Trace:
    card: Card
    card_count: int
    work: list[Work]  # of the busiest card, by start
    operators: list[Operator]
    by_category: dict[str, list[Event]]

    def count_steps(self) -> int:
        """The marked steps that launch work, or else an optimizer's steps. 0 if nothing tells."""
        marks = self.by_category["user_annotation"] + self.by_category["cpu_op"]
        starts = sorted(mark.ts for mark in marks if mark.name.startswith("ProfilerStep#"))
        if starts:
            times = ((work.launch or work.event).ts for work in self.work)
            return len({max(bisect.bisect(starts, time), 1) for time in times})
        updates = collections.Counter(m.name for m in marks if m.name.startswith("Optimizer.step#"))
        return min(updates.values(), default=0)


def nest(events: list[Event]) -> list[Operator]:
    operators = []
    stacks: dict[object, list[Operator]] = collections.defaultdict(list)
    for event in sorted(events, key=lambda event: (event.ts, -event.dur)):
        stack = stacks[event.pid, event.tid]
        while stack and stack[-1].event.end <= event.ts + event.dur / 2:
            stack.pop()
        stack.append(Operator(event, stack[-1] if stack else None))
        operators.append(stack[-1])
    return operators


def card_of(devices: list[Device], index: int) -> Card:
    device = next((device for device in devices if device.id == index), Device())
    # This is the only text of a trace that reaches the output.
    is_model = re.fullmatch(r"(NVIDIA|Tesla|Quadro|GeForce|AMD) [\w +.()-]{1,60}", device.name)
    capability = 10 * device.compute_major + device.compute_minor
    return Card(device.name if is_model else "", capability, device.num_sms)


def link(file: TraceFile) -> Trace:
    by_category = collections.defaultdict(list)
    for event in file.trace_events or []:
        by_category[event.cat].append(event)
    operators = nest(by_category["cpu_op"])
    by_id = {decode_links(operator.event.args).external_id: operator for operator in operators}
    by_id.pop(0, None)
    calls = by_category["cuda_runtime"] + by_category["cuda_driver"]
    launches = {decode_links(call.args).correlation: call for call in calls}

    by_card = collections.defaultdict(list)
    for event in (event for category in GPU_CATEGORIES for event in by_category[category]):
        if event.dur > 0:
            links = decode_links(event.args)
            operator, launch = by_id.get(links.external_id), launches.get(links.correlation)
            by_card[links.device].append(Work(event, operator, launch, links.bytes))
    if not by_card:
        raise InputError("the trace has no GPU work")
    busiest = max(by_card, key=lambda card: sum(work.event.dur for work in by_card[card]))
    work = sorted(by_card[busiest], key=lambda work: work.event.ts)
    # What was launched before the recording began belongs to an earlier step.
    first = next((i for i, each in enumerate(work) if each.launch or each.operator), 0)
    card = card_of(file.device_properties, busiest)
    return Trace(card, len(by_card), work[first:], operators, by_category)
