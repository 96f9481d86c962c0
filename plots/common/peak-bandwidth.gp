# For charts of DRAM bandwidth.
Y_LABEL = "useful bandwidth (GB/s)"
limit(p) = pin_gbps
limit_name(p) = sprintf("peak DRAM bandwidth, %.0f GB/s", pin_gbps)
