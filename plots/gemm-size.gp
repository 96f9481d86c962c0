SUBJECT = "GEMM rate by size"
X_LABEL = "m = n = k (K is 1024)"
load "common/peak-rate.gp"
is_log_x(p) = 1; COLUMNS = 3; WIDTH = 1200
load "common/lines.gp"
