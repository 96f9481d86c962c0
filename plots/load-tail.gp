SUBJECT = "Serving: latency as the rate rises"
NOTE = "From when each request was due; it levels off once the queue drops requests. A step needs 1,000 of them for a P99."
X_LABEL = "requests offered per second"
Y_LABEL = "latency (ms)"
is_log_y(p) = 1
load "common/from-zero.gp"
