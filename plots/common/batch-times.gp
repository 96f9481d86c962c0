# Plots the times of batches [from, to], on a scale that just holds them.
frame_top = times_top; frame_bottom = times_bottom
load "common/frame.gp"
low = y_max[p]; high = y_min[p]
note_time(v) = (low = min(low, v), high = max(high, v))
do for [c = first_curve[p]:last_curve[p]] {
    stats [*:*] [*:*] data(c) using (shown(column(X)) ? note_time(column(Y)) : 0) nooutput
}
room = max(0.05 * abs(high - low), 0.02 * high)
set yrange [max(0, min(low, high) - room):max(low, high) + room]
set ytics autofreq
set ylabel is_main && is_split ? "" : "time per item (µs)" tc rgb INK
set xlabel extra_height(p) > 0 ? "" : "batch (items)" tc rgb INK
set xtics 2**max(0, ceil(log2(max(to - from, 1) * 70.0 / (frame_right - frame_left)))) format "%g"
load "common/batch-bands.gp"
plot for [c = first_curve[p]:last_curve[p]] data(c) using X:Y with linespoints ls series_of[c]
load "common/clear.gp"
