SUBJECT = "Networks on our kernels and the vendor's, and where their time goes"
NOTE = "In brackets: our speed over the vendor's. A layer includes its fused epilogue. Timed apart, layers can sum to more than a pass."
y_label(p) = y_of[p] eq "tflops" ? "rate (TFLOP/s; higher is better)" : "time (µs; lower is better)"
GROUPED = 1; COLUMNS = 1
load "common/bars.gp"
