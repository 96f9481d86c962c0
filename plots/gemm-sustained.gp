SUBJECT = "GEMM rate in bursts and under sustained load"
NOTE = "A burst rests between samples, and so stays under the power limit. In brackets: our speed over the vendor's."
load "common/peak-rate.gp"
GROUPED = 1
load "common/bars.gp"
