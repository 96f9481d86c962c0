SUBJECT = "Attention rate by sequence length"
NOTE = "The batch shrinks as the sequence grows. Causal rates count only the unmasked work."
X_LABEL = "sequence (tokens; K is 1024)"
load "common/peak-rate.gp"
is_log_x(p) = 1
load "common/lines.gp"
