SUBJECT = "CPU baselines"
NOTE = "Small cases on the host. None of these is a GPU figure."
y_label(p) = panel_name[p] eq "memory" ? "bandwidth (GB/s)" : "rate (GFLOP/s)"
GROUPED = 1; WIDTH = 1200
load "common/bars.gp"
