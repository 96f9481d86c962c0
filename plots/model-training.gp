SUBJECT = "A training step's time and memory"
NOTE = "Lower is better. Bars: the type, and accumulation steps x batch."
y_label(p) = y_of[p] eq "time_us/1000" ? "time (ms)" : "memory (GiB)"
GROUPED = 1
load "common/bars.gp"
