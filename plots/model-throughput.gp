TITLE = "Networks: throughput by batch size"
NOTE = "Higher is better."
X_LABEL = "batch (items)"
Y_LABEL = "items per second"
LOG_X = 1
load "common/lines.gp"
