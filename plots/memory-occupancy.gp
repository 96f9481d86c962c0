TITLE = "Copy bandwidth by bytes in flight"
NOTE = "Each line: word size x loads in flight per thread, as the resident threads double."
X_LABEL = "in flight per SM (word size x loads x threads)"
load "common/peak-bandwidth.gp"
LOG_X = 1
tic_text(v) = size_text(v)
load "common/lines.gp"
