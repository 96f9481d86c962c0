SUBJECT = "Serving: the tail beside each co-tenant"
NOTE = "Lower is better."
Y_LABEL = "P99 (ms)"
GROUPED = 1
load "common/bars.gp"
