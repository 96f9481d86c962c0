SUBJECT = "A network fed by loader threads"
X_LABEL = "threads that prepare batches"
y_label(p) = y_of[p] eq "idle_pct" ? "idle (%)" : "items per second"
is_log_x(p) = 1; PLOT_HEIGHT = 320
load "common/lines.gp"
