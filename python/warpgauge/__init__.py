"""The frameworks' side of Warpgauge: profiler traces, configs, models and sweeps."""

from warpgauge.batch_sweep import sweep

__all__ = ["sweep"]
