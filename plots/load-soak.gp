SUBJECT = "A soak over time"
NOTE = "A point is one window of the run. A leak rises throughout."
X_LABEL = "time (s)"
y_label(p) = y_of[p] eq "p50_us/1000" ? "P50 (ms)" : "memory (MiB)"
WIDTH = 1200
load "common/from-zero.gp"
