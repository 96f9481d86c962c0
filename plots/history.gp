# warpgauge-compare --history. In place of curves it gives arrays with an item for each panel and
# run: value_at and level_at, which are 0 where there is none, and how many rows `shifted` there.
SUBJECT = "Time by run"
NOTE = "Lower is better. A black line is a row's level, and an upright one marks a shift."
series_count = 1
array series_name[1] = ["a run"]
array is_vendor[1] = [0]
array variant_of[1] = [""]
PALETTE = OURS
title_count = 1
array title_name[1] = [""]
MOST_NAMES = 16
longest = 0
do for [r = 1:run_count] { longest = max(longest, strlen(run_name[r])) }
BELOW = 40 + 0.72 * CHARACTER * longest
PANEL_HEIGHT = 200 + ABOVE + BELOW
call "common/page.gp" "points"

at(r) = (p - 1) * run_count + int(r)
or_none(v) = v > 0 ? v : NaN
array runs[run_count]
do for [r = 1:run_count] { runs[r] = r }
set xrange [0.5:run_count + 0.5]
set xtics () rotate by 45 right
set for [r = 1:run_count:(run_count + MOST_NAMES - 1) / MOST_NAMES] xtics add (" " r)

do for [p = 1:panel_count] {
    call "common/panel.gp" 96
    room = max(0.25 * (y_max[p] - y_min[p]), 0.03 * y_max[p])
    set yrange [max(0, y_min[p] - room):y_max[p] + room]
    set ylabel is_family[p] ? "time over each row's median" : "time (µs)" tc rgb INK
    # As labels, since a tic's text would be taken for a format.
    set for [r = 1:run_count:(run_count + MOST_NAMES - 1) / MOST_NAMES] label run_name[r] \
        at first r, graph 0 right rotate by 45 offset 0, -0.8 tc rgb INK
    do for [r = 1:run_count] {
        if (shifted[at(r)] > 0) {
            set arrow from first r - 0.5, graph 0 to first r - 0.5, graph 1 nohead lc rgb VENDOR lw 1.5
            mark = is_family[p] ? sprintf("%d row%s", shifted[at(r)], shifted[at(r)] > 1 ? "s" : "") : \
                   sprintf("%+.1f%%", 100 * (level_at[at(r)] / level_at[at(r - 1)] - 1))
            set label mark at first r - 0.5, graph 0.94 left offset 0.5, 0 tc rgb VENDOR
        }
    }
    plot runs using ($1 - 0.5):(or_none(level_at[at($1)])):(1):(0) with vectors nohead lc rgb INK lw 1.3, \
         runs using 1:(or_none(value_at[at($1)])) with points ls 1
    load "common/clear.gp"
}
