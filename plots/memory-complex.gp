TITLE = "Complex numbers: wide words against scalars and shuffles"
NOTE = "Chirp multiplies by complex factors, double by 2. " . \
       "Bars: how threads hold a number x loads in flight; any is the fastest found."
load "common/peak-bandwidth.gp"
load "common/bars.gp"
