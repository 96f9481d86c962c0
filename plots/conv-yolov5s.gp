SUBJECT = "Convolution rate on the layers of YOLOv5s"
load "common/peak-rate.gp"
load "common/layers.gp"
