"""Tells what kind of file this is, within limits on its size, and reads it."""

import codecs
import gzip
import re
import zlib
from pathlib import Path

import msgspec

from warpgauge.errors import InputError
from warpgauge.explain.config import read_config
from warpgauge.explain.events import TraceFile, link
from warpgauge.explain.logs import read_log
from warpgauge.explain.step import Step
from warpgauge.explain.trace import summarise

MAX_BYTES = 512 << 20
MAX_OBJECTS = 8_000_000  # a real trace of MAX_BYTES has under half as many
MAX_CONFIG_BYTES = 16 << 20
HOW_TO_RECORD = """To record a trace, after a few steps of warm-up:

    with torch.profiler.profile(record_shapes=True) as profiler:
        step()
        torch.cuda.synchronize()
    profiler.export_chrome_trace("trace.json.gz")"""


def unusable(cause: object) -> InputError:
    return InputError(f"{cause}. {HOW_TO_RECORD}")


def read_utf8(path: Path) -> bytes:
    with path.open("rb") as file:
        is_gzip = file.peek(2).startswith(b"\x1f\x8b")
        try:
            data = (gzip.GzipFile(fileobj=file) if is_gzip else file).read(MAX_BYTES + 1)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise unusable("the gzip file is truncated or damaged") from None
    if len(data) > MAX_BYTES:
        raise unusable(f"it holds more than the limit of {MAX_BYTES >> 20} MiB; record fewer steps")
    if data.isascii():
        return data
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace").encode()


def read_json(data: bytes, steps: int | None, batch: int, seq: int | None) -> Step:
    if data.count(b"{") > MAX_OBJECTS:
        raise unusable(f"it holds more than the limit of {MAX_OBJECTS} objects; record fewer steps")
    for word in (b"-Infinity", b"Infinity", b"NaN"):  # Python writes these, though JSON has none
        data = data.replace(word, b"null")
    try:
        file = msgspec.json.decode(data, type=TraceFile, strict=False)
        if file.trace_events is not None:
            return summarise(link(file), steps)
        config = msgspec.json.decode(data) if len(data) <= MAX_CONFIG_BYTES else {}
    except InputError as error:
        raise unusable(error) from None
    except (msgspec.ValidationError, RecursionError):
        raise unusable("this JSON is not laid out as a PyTorch profiler trace is") from None
    except msgspec.DecodeError as error:
        raise unusable(f"the JSON is truncated or damaged ({error})") from None
    if not config.keys() & {"model_type", "architectures", "hidden_size", "n_embd", "d_model"}:
        raise unusable("this JSON is neither a PyTorch profiler trace nor a Hugging Face config")
    return read_config(config, batch, seq)


def read_step(path: Path, steps: int | None = None, batch: int = 8, seq: int | None = None) -> Step:
    data = read_utf8(path)
    # A log may begin with a line of JSON that the user's program printed.
    if re.match(rb'\s*\{\s*"', data) and not re.match(rb"\s*\{.*\}\s*\n\s*[^\s,\]}]", data[:4096]):
        return read_json(data, steps, batch, seq)
    step = read_log(data, steps)
    if not step:
        raise unusable(
            "this is not a PyTorch profiler trace, a Hugging Face config, or a log of cuBLASLt, "
            "TunableOp or MIOpen"
        )
    return step
