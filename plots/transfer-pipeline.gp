SUBJECT = "The gain from more streams"
X_LABEL = "streams"
Y_LABEL = "speed over one stream's"
PLOT_HEIGHT = 320
load "common/lines.gp"
