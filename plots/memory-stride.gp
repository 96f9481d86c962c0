SUBJECT = "Copy bandwidth by stride, offset and shuffled window"
NOTE = "In 4-byte elements, of which a sector holds 8; K is 1024."
x_label(p) = x_of[p] . " (elements)"
load "common/peak-bandwidth.gp"
is_log_x(p) = x_of[p] eq "window"; COLUMNS = 3; WIDTH = 1200
load "common/lines.gp"
