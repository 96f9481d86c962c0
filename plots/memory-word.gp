TITLE = "Copy bandwidth by word size and loads in flight"
X_LABEL = "word size (bytes per load)"
load "common/peak-bandwidth.gp"
LOG_X = 1
load "common/lines.gp"
