SUBJECT = "Copies between the host and the card"
NOTE = "h2d is to the device and d2h to the host; both is the two at once. " . \
       "Pinned copies are timed in two ways, whose lines should coincide."
X_LABEL = "size of a copy"
Y_LABEL = "bandwidth (GB/s)"
is_log_x(p) = 1; COLUMNS = 3; WIDTH = 1200
tic_text(v) = size_text(v)
load "common/lines.gp"
