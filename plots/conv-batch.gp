SUBJECT = "Convolution: time per item by batch size"
load "common/batch.gp"
