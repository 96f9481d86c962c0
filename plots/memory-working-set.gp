TITLE = "Read bandwidth by working set: L1, L2 and DRAM"
X_LABEL = "working set"
load "common/peak-bandwidth.gp"
LOG_X = 1; TIC_STEP = 2; MARKS_L2 = 1
tic_text(v) = size_text(v)
load "common/lines.gp"
