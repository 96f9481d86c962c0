TITLE = "Serving: the tail as the rate rises"
NOTE = "Of served requests: it levels off once the queue is full and drops. A step needs 1,000 for a point."
X_LABEL = "requests offered per second"
Y_LABEL = "P99 (ms)"
LOG_Y = 1
JOINED = 1
load "common/from-zero.gp"
