SUBJECT = "One kernel under each timing protocol"
NOTE = "graph-cold is the method of the kernel charts. A copy of 0 B is an empty kernel."
Y_LABEL = "time read (µs)"
SHOWS_KEY = 0; COLUMNS = 3; WIDTH = 1200
load "common/bars.gp"
