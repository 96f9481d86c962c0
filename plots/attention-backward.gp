SUBJECT = "Attention: the backward pass"
NOTE = "Counted as 2.5 times the forward pass's FLOPs. In brackets: our speed over the vendor's."
load "common/peak-rate.gp"
GROUPED = 1
load "common/bars.gp"
