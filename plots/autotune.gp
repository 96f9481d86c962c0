SUBJECT = "The time of the vendor's first suggestion, over that of its autotuned best"
Y_LABEL = "first over best"
limit(p) = 1
limit_name(p) = "no gain"
COLUMNS = 3; WIDTH = 1200
load "common/bars.gp"
