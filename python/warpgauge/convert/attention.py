"""Attention as a row, whether it is one operator or two GEMMs around a softmax."""

import math
from typing import Any

from warpgauge.convert import views
from warpgauge.convert.layout import count
from warpgauge.convert.rows import Rows
from warpgauge.convert.table import Cells, Edge
from warpgauge.convert.values import Operand, View

MASKED = -1e4  # an additive mask hides a key with this or less


def is_causal_mask(rows: Rows, mask: Any) -> bool:
    """Whether a NumPy array or a tensor tells each query's own key from all later ones.

    Tables have no other mask, so one that also hides earlier keys is named as left out.
    """
    if len(mask.shape) < 2 or not 1 < mask.shape[-2] <= mask.shape[-1]:
        return False
    queries, keys = mask.shape[-2:]
    plane = mask[(0,) * (len(mask.shape) - 2)][:, keys - queries :]
    is_additive = "float" in str(mask.dtype) and bool((plane <= MASKED).any())
    hidden = plane <= MASKED if is_additive else plane == plane[0, -1]
    if hidden.diagonal().any() or not all(hidden[i, i + 1 :].all() for i in range(queries)):
        return False
    if hidden[-1].any():
        rows.table.left_out["sliding window"] += 1
    return True


def count_windows(queries: View) -> int:
    """A token's heads are neighbours in memory, so whatever lies further apart than tokens is
    another sequence."""
    *leading, tokens, _ = queries.layout.axes
    reach = max((mode.stride for mode in tokens), default=math.inf)
    return count(mode for axis in leading for mode in axis if mode.stride > reach)


def read_heads(rows: Rows, view: View, windows: int) -> Edge:
    """Token by token. Heads that were repeated for grouped-query attention are read once."""
    distinct = view.unbroadcast()
    view = distinct if distinct.shape[-2:] == view.shape[-2:] else view
    heads = math.prod(view.shape[:-2]) // windows
    if heads * windows != math.prod(view.shape[:-2]):
        rows.refuse("keys that several windows share")
    layout = view.layout.reshape((windows, heads, *view.shape[-2:]))
    split = View(view.source, layout) if layout else rows.refuse("this order of heads and windows")
    return rows.read(split.permute((0, 2, 1, 3)), [2, 3])[0]


def attend(
    rows: Rows, q: Operand, k: Operand, v: Operand, is_causal: bool, cells: Cells
) -> Operand:
    (seq, size), kv_seq = q.shape[-2:], k.shape[-2]
    if v.shape[-2:] != (kv_seq, size):
        rows.refuse(f"attention with keys of {size} channels and values of {v.shape[-1]}")
    if is_causal and kv_seq < seq:
        rows.refuse(f"causal attention of {seq} queries to only {kv_seq} keys")
    queries = rows.view_of(q)
    is_read = not q.is_unread and kv_seq == seq
    windows = count_windows(View(*rows.locate(queries))) if is_read else 1
    edges = [read_heads(rows, view, windows) for view in (queries, *map(rows.view_of, (k, v)))]
    heads, kv_heads, value_heads = (edge.width // size for edge in edges)
    if kv_heads != value_heads or heads % kv_heads or windows * heads * seq * size != q.size:
        rows.refuse(
            f"attention with {heads} query heads, {kv_heads} of keys and {value_heads} of values"
        )
    source = edges[0].layer
    is_fused = {edge.layer for edge in edges} == {source} and len(set(edges)) == len(edges)
    if is_fused and sum(edge.width for edge in edges) == source.width:
        edges = [source.whole]
    cells = cells | {"heads": heads, "kv_heads": kv_heads, "seq": windows * seq, "head_dim": size}
    cells |= {"causal": int(is_causal)} | ({"kv_seq": kv_seq} if kv_seq != seq else {})
    cells |= {"window": seq} if windows > 1 else {}
    layer = rows.add("attention", edges, source.extent, heads * size, cells)
    out = View.packed(layer, (windows, heads, seq, size), [1, 3])
    return views.reshape(rows, Operand.of(out), q.shape)
