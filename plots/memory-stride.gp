TITLE = "Copy bandwidth by the stride of the reads"
X_LABEL = "stride (4-byte elements)"
load "common/peak-bandwidth.gp"
load "common/lines.gp"
