SUBJECT = "What each card gives"
NOTE = "The ceilings are peak DRAM bandwidth, and the dense peak at the highest clock."
y_label(p) = y_of[p] eq "value" ? "times the CPU's speed" : "share of the ceiling (%)"
limit(p) = y_of[p] eq "value" ? 0 : 100
limit_name(p) = "ceiling"
GROUPED = 1
load "common/bars.gp"
