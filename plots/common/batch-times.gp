# Plots the times of batches [from, to], on a scale that just holds them. Sets rise and fall to
# their largest steps.
shown(b) = b >= from && b <= to
crossed(b) = shown(b - 1) && shown(b)
low = y_max[p]; high = y_min[p]; rise = 0; fall = 0
do for [c = first_curve[p]:last_curve[p]] {
    stats [*:*] [*:*] data(c) using (shown(column(X)) ? note_point(column(Y), column(STEP)) : 0) \
        nooutput
}
room = max(0.05 * abs(high - low), 0.02 * high)
set yrange [max(0, min(low, high) - room):max(low, high) + room]
set ytics autofreq
set ylabel "time per item (µs)" offset 0, 0 tc rgb INK
load "common/batch-bands.gp"
plot for [c = first_curve[p]:last_curve[p]] data(c) \
         using (column(X) - 0.5 + 0.25 * nudge(c)):(crossed(column(X)) * column(NEW_WAVE)) \
         axes x1y2 with impulses ls series_of[c] lw 1, \
     for [c = first_curve[p]:last_curve[p]] data(c) using X:Y with linespoints ls series_of[c]
load "common/clear.gp"
