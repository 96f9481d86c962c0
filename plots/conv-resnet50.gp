SUBJECT = "Convolution rate on the layers of ResNet-50"
load "common/peak-rate.gp"
load "common/layers.gp"
