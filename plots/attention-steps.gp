SUBJECT = "Attention rate as the sequence grows by one token"
NOTE = "One token past a whole number of tiles needs a further row and column of them."
X_LABEL = "sequence (tokens)"
Y_LABEL = "rate (TFLOP/s)"
COLUMNS = 1
load "common/lines.gp"
