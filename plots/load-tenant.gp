SUBJECT = "Serving: latency beside each co-tenant"
NOTE = "Lower is better."
Y_LABEL = "latency (ms)"
GROUPED = 1
load "common/bars.gp"
