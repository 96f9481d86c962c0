SUBJECT = "Convolution bandwidth on depthwise and grouped layers"
load "common/peak-bandwidth.gp"
load "common/layers.gp"
