SUBJECT = "Networks: throughput, latency and memory by batch size"
NOTE = "Latency and memory are on logarithmic scales. Memory is weights, activations and workspaces: " . \
       "a lower bound on a framework's."
X_LABEL = "batch (items)"
y_label(p) = y_of[p] eq "items_per_s" ? "items per second" : \
             y_of[p] eq "time_us/1000" ? "time of a pass (ms)" : "memory (MiB)"
is_log_x(p) = 1; is_log_y(p) = y_of[p] ne "items_per_s"; COLUMNS = 3; WIDTH = 1200
load "common/lines.gp"
