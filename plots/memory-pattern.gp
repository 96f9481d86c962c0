TITLE = "Memory bandwidth by access pattern"
NOTE = "In brackets: our speed over the vendor's. " . \
       "Chirp (fp32): how threads hold a number x loads in flight; any is the fastest."
load "common/peak-bandwidth.gp"
COLUMNS = 1
load "common/bars.gp"
