SUBJECT = "Complex numbers as wide words, scalars and shuffles"
NOTE = "Chirp multiplies by complex factors, double by 2. Sectors are per load request, as a profiler counts them."
load "common/peak-bandwidth.gp"
GROUPED = 1
load "common/bars.gp"
