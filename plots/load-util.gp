SUBJECT = "NVML's utilisation, beside the share of the roofline"
NOTE = "NVML counts the time in which any kernel runs. One block is credited with the whole of its SM."
Y_LABEL = "share (%)"
GROUPED = 1
load "common/bars.gp"
