TITLE = "Your kernels: bandwidth by size"
X_LABEL = "bytes moved"
load "common/peak-bandwidth.gp"
tic_text(v) = size_text(v)
load "common/own.gp"
