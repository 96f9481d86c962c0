SUBJECT = "Access patterns, from the obvious kernel to the best"
NOTE = "Higher is better. aos: array of structures; soa: structure of arrays; any: the fastest that autotuning found."
load "common/peak-bandwidth.gp"
COLUMNS = 3; WIDTH = 1200
load "common/bars.gp"
