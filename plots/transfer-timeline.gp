# A box from X to Y for each point. Categories are the streams, and series the stages.
SUBJECT = "Where the streams overlap"
NOTE = "Panels of one kind of memory share a time scale."
PANEL_HEIGHT = 15 * max(category_count, 3) + ABOVE + BELOW
call "common/page.gp" "bars"

set grid noytics
set ytics scale 0
set xlabel "time (ms)" tc rgb INK
set ylabel "stream" tc rgb INK
set yrange [category_count + 0.5:0.5]

do for [p = 1:panel_count] {
    longest = 0
    do for [q = 1:panel_count] {
        if (word(panel_name[q], 1) . word(panel_name[q], 2) eq \
            word(panel_name[p], 1) . word(panel_name[p], 2)) { longest = max(longest, y_max[q]) }
    }
    call "common/panel.gp" 72
    set xrange [0:1.02 * longest]
    plot for [c = first_curve[p]:last_curve[p]] data(c) \
             using X:CATEGORY:X:Y:(column(CATEGORY) - 0.4):(column(CATEGORY) + 0.4):ytic( \
                 category_name[int(column(CATEGORY))]) \
             with boxxyerror fs solid noborder lc rgb colour(series_of[c])
    load "common/clear.gp"
}
