TITLE = "Throughput by loader threads"
X_LABEL = "threads that prepare batches"
Y_LABEL = "items per second"
LOG_X = 1
load "common/lines.gp"
