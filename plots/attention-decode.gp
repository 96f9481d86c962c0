SUBJECT = "Decode: bandwidth by length of the cache"
NOTE = "One query a head. Nearly all the bytes are K and V, each counted once."
X_LABEL = "cache (tokens; K is 1024)"
load "common/peak-bandwidth.gp"
is_log_x(p) = 1
load "common/lines.gp"
