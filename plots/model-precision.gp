SUBJECT = "Networks: throughput by precision"
NOTE = "Higher is better. A missing bar was not measured."
Y_LABEL = "items per second"
GROUPED = 1
load "common/bars.gp"
