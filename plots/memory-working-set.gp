SUBJECT = "L1, L2 and DRAM, by working set"
X_LABEL = "working set"
y_label(p) = y_of[p] eq "gbps" ? "bandwidth (GB/s)" : "latency of a load (ns)"
is_log_x(p) = 1; MARKS_L2 = 1; WIDTH = 1200
tic_text(v) = size_text(v)
load "common/lines.gp"
