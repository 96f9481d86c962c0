SUBJECT = "Launch overhead, by the kernel's length"
NOTE = "Lower is better. A synchronised launch's host time includes the wait."
y_label(p) = y_of[p] eq "idle_pct" ? "idle (%)" : "time (µs)"
GROUPED = 1
load "common/bars.gp"
