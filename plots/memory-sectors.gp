# The rule is that bandwidth falls with the share used. Most patterns use all, and would hide each
# other there, so a second plot gives each of them a column.
SUBJECT = "Bandwidth against the share of fetched bytes that is used"
NOTE = "Above the lines, a cache serves the rest of each sector to another load. " . \
       "Far below, something else is the limit: stores, bank conflicts, atomics or latency."
WIDTH = 1200; BELOW = 110; ABOVE = 50
PANEL_HEIGHT = PLOT_HEIGHT + ABOVE + BELOW
ALL = 99 # percent
call "common/page.gp" "points"

p = 1
call "common/panel.gp" 96
page_right = frame_right
frame_right = 720
load "common/frame.gp"
set yrange [0:1.1 * max(y_max[p], pin_gbps)]
set xrange [0:103]
set xtics 12.5 format "%g"
set xlabel "share of the bytes that a load request fetches that is used (%)" tc rgb INK
set ylabel "useful bandwidth (GB/s)" tc rgb INK
# At peak DRAM bandwidth: loads alone, and a copy whose stores waste nothing.
reading(share) = pin_gbps * share / 100
copying(share) = pin_gbps * 2 * share / (share + 100)
if (pin_gbps > 0) {
    set label "dotted: loads alone, at peak DRAM bandwidth" at graph 0, 1 offset 0, 1.8 tc rgb FAINT
    set label "dashed: a copy whose stores are coalesced" at graph 0, 1 offset 0, 0.8 tc rgb FAINT
}
plot reading(min(x, 100)) ls RULE, \
     copying(min(x, 100)) ls RULE dt 2, \
     for [c = first_curve[p]:last_curve[p]] data(c) using X:Y with points ls series_of[c]
load "common/clear.gp"

frame_left = frame_right + 30; frame_right = page_right
load "common/frame.gp"
array column_of[series_count]
columns = 0
do for [c = first_curve[p]:last_curve[p]] {
    most = 0
    stats [*:*] [*:*] data(c) using (most = max(most, column(X))) nooutput
    columns = columns + (most >= ALL)
    column_of[c] = columns
    if (most >= ALL) {
        set label series_name[series_of[c]] at first columns, graph 0 right rotate by 45 \
            offset 0, -0.8 tc rgb INK
    }
}
set label "those at 100%, by pattern" at graph 0, 1 offset 0, 0.8 tc rgb INK
set xrange [0.5:max(columns, 1) + 0.5]
set xtics 1 format ""
set ytics format ""
unset xlabel
unset ylabel
if (pin_gbps > 0) { set arrow from graph 0, first pin_gbps to graph 1, first pin_gbps nohead ls RULE }
plot for [c = first_curve[p]:last_curve[p]] data(c) \
         using (column(X) >= ALL ? column_of[c] : -1):Y with points ls series_of[c]
