SUBJECT = "Each family's variants, from the plainest kernel to the vendor's"
NOTE = "Higher is better. In brackets: our speed over the vendor's."
load "common/peak-rate.gp"
WIDTH = 1200; SHOWS_KEY = 0
load "common/bars.gp"
