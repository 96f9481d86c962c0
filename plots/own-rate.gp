SUBJECT = "Your kernels: rate by size"
X_LABEL = "operations (K is 1024)"
Y_LABEL = "rate (GFLOP/s)"
is_log_x(p) = 1
load "common/lines.gp"
