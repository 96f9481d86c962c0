# Each layer's rate beside the vendor's, a panel for each pass.
NOTE = "Higher is better. In brackets: our speed over the vendor's. " . \
       "Grey: what peak DRAM bandwidth and peak FLOP/s allow."
GROUPED = 1; SHOWS_FLOOR = 1; COLUMNS = 3
if (panel_count > 1) { WIDTH = 1600 }
load "common/bars.gp"
