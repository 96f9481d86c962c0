TITLE = "Serving: the median latency as the rate rises"
NOTE = "From when each request was due. Lower is better."
X_LABEL = "requests offered per second"
Y_LABEL = "P50 (ms)"
LOG_Y = 1
JOINED = 1
load "common/from-zero.gp"
