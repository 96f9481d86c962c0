SUBJECT = "Rate as one size steps across a multiple of 8"
NOTE = "GEMM's n and k (layout nt) and a convolution's channels (c in, k out) are row lengths, and m is not. " . \
       "cublaslt gets the sizes unpadded."
load "common/peak-rate.gp"
x_label(p) = x_of[p]
limit(p) = 0
COLUMNS = panel_count == 4 ? 2 : 3; WIDTH = 1200; JOINS_GAPS = 0
load "common/lines.gp"
