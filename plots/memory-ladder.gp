SUBJECT = "Access patterns, from the obvious kernel to its refinements"
NOTE = "Higher is better. AoS is an array of structures, and SoA a structure of arrays."
load "common/peak-bandwidth.gp"
COLUMNS = 3; WIDTH = 1200
load "common/bars.gp"
