SUBJECT = "Row reductions"
NOTE = "Higher is better. Each input and output byte counts once."
load "common/peak-bandwidth.gp"
COLUMNS = 3; WIDTH = 1200
load "common/bars.gp"
