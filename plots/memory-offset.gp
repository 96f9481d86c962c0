TITLE = "Copy bandwidth by the offset of the reads"
X_LABEL = "offset (4-byte elements)"
load "common/peak-bandwidth.gp"
load "common/lines.gp"
