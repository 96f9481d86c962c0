TITLE = "What each card gives, against its ceilings"
NOTE = "The ceilings are peak DRAM bandwidth, and the dense peak at the highest clock."
Y_LABEL = "share of the ceiling (%)"
limit(p) = 100
limit_name(p) = "ceiling"
GROUPED = 1
load "common/bars.gp"
