SUBJECT = "Memory bandwidth by access pattern"
NOTE = "The vendor's are cudaMemset and cudaMemcpy. In brackets: our speed over theirs."
load "common/peak-bandwidth.gp"
COLUMNS = 1
load "common/bars.gp"
