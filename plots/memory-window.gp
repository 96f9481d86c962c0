TITLE = "Gather and scatter bandwidth by shuffled window"
X_LABEL = "window (4-byte elements shuffled together; K is 1024)"
load "common/peak-bandwidth.gp"
LOG_X = 1; TIC_STEP = 2
load "common/lines.gp"
