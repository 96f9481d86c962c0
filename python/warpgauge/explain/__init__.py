"""warpgauge-explain: a file becomes a Step, and a Step a ranked list of findings."""
