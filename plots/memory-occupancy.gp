SUBJECT = "Copy bandwidth by bytes in flight"
NOTE = "Word size x loads, and per SM x resident threads. Equal products should give equal bandwidth."
x_label(p) = x_of[p] eq "word*loads" ? "in flight per thread" : "in flight per SM"
load "common/peak-bandwidth.gp"
is_log_x(p) = 1; WIDTH = 1200
tic_text(v) = size_text(v)
load "common/lines.gp"
