"""What is known of a step, whichever kind of file it came from."""

import collections
import dataclasses
import enum

from warpgauge.explain.cases import ELEMENT_BYTES, Attention, Case, Conv, Gemm


class Category(enum.Enum):
    GEMM = "GEMM"
    CONVOLUTION = "convolution"
    ATTENTION = "attention"
    ELEMENTWISE = "element-wise"
    LAYOUT = "layout changes"
    COPIES = "copies"
    COMMUNICATION = "communication"
    IDLE = "idle"


CATEGORY_OF = {Gemm: Category.GEMM, Conv: Category.CONVOLUTION, Attention: Category.ATTENTION}


@dataclasses.dataclass(frozen=True)
class Card:
    name: str = ""
    capability: int = 0
    sm_count: int = 0


@dataclasses.dataclass
class Usage:
    calls: int = 0
    time_us: float = 0  # of all calls
    layout_us: float = 0  # the part of it in which cuDNN transposes or pads operands
    tile: tuple[int, int] | None = None  # as the kernel's name gives it


@dataclasses.dataclass
class UnfusedAttention:
    """The operators that write or read a matrix of scores."""

    time_us: float = 0
    gemm_us: float = 0
    gemm_flops: float = 0


@dataclasses.dataclass
class Step:
    """Times are sums over the file's `count` steps."""

    source: str
    is_observed: bool  # otherwise the times are modelled
    count: int = 1
    card: Card = Card()
    batch: int = 0
    time_us: dict[Category, float] = dataclasses.field(
        default_factory=lambda: dict.fromkeys(Category, 0.0)
    )
    cases: dict[Case, Usage] = dataclasses.field(
        default_factory=lambda: collections.defaultdict(Usage)
    )
    size_names: dict[int, str] = dataclasses.field(default_factory=dict)  # 50257: "vocabulary"
    unfused_attention: UnfusedAttention = dataclasses.field(default_factory=UnfusedAttention)
    nchw_us: float = 0  # in training's batch norms and pools of NCHW tensors
    pageable_us: float = 0  # in copies from pageable memory that no kernel overlaps
    pageable_bytes: float = 0
    loader_wait_us: float = 0  # idle while the host waits for a DataLoader
    launch_wait_us: float = 0  # idle in the short gaps between kernels
    stall_us: float = 0  # idle in long gaps, of which the cause is not known
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def total_us(self) -> float:
        return sum(self.time_us.values())

    @property
    def busy_us(self) -> float:
        return self.total_us - self.time_us[Category.IDLE]


# A log or a config has no times. These are round figures for cuBLAS and cuDNN on an H100 SXM.
MODELLED_CARD = Card("NVIDIA H100 SXM", 90, 132)
MODELLED_TFLOPS = {
    "fp64": 50, "fp32": 50, "tf32": 330, "fp16": 650, "bf16": 650, "fp8": 1200, "int8": 1200,
}  # fmt: skip
MODELLED_GBPS = 2700
LAUNCH_US = 3
UNALIGNED_SLOWDOWN = 4


def memory_us(case: Case) -> float:
    return case.elements * ELEMENT_BYTES[case.dtype] / MODELLED_GBPS / 1e3


def compute_us(case: Case) -> float:
    return case.flops / MODELLED_TFLOPS[case.dtype] / 1e6


def roofline_us(case: Case) -> float:
    """One call, were it aligned and in the best layout."""
    return LAUNCH_US + max(compute_us(case), memory_us(case))


def modelled_step(source: str, calls: dict[Case, int]) -> Step:
    step = Step(source, is_observed=False, card=MODELLED_CARD)
    for case, count in calls.items():
        time_us, layout_us = roofline_us(case), 0.0
        if isinstance(case, Gemm) and case.unaligned:
            time_us += (UNALIGNED_SLOWDOWN - 1) * (time_us - LAUNCH_US)
        elif isinstance(case, Conv) and case.groups == 1 and case.dtype != "fp32":
            layout_us = 2 * memory_us(case) if case.layout == "nchw" or case.unaligned else 0
        runs = max(count, 1)  # a log may name a shape only in an algorithm search
        step.cases[case] = Usage(count, runs * (time_us + layout_us), runs * layout_us)
        step.time_us[CATEGORY_OF[type(case)]] += runs * time_us
        step.time_us[Category.LAYOUT] += runs * layout_us
    step.notes.append(
        f"The file has no times, so they are modelled for an {MODELLED_CARD.name}, and leave out "
        "element-wise work, copies and the host. A profiler trace has the real ones."
    )
    return step
