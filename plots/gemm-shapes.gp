SUBJECT = "GEMM rate on layers of real models, and on unaligned sizes"
NOTE = "Higher is better. In brackets: our speed over the vendor's. Unaligned sizes reach cuBLASLt unpadded."
load "common/peak-rate.gp"
GROUPED = 1
load "common/bars.gp"
