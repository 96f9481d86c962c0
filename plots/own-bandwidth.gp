SUBJECT = "Your kernels: bandwidth by size"
X_LABEL = "bytes moved"
load "common/peak-bandwidth.gp"
tic_text(v) = size_text(v)
is_log_x(p) = 1
load "common/lines.gp"
