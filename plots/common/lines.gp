# Y against X, with a line for each series.
if (panel_name[1] eq "") { ABOVE = 12 }
PANEL_HEIGHT = (panel_count > COLUMNS ? 0.7 : 1) * PLOT_HEIGHT + ABOVE + BELOW
call "common/page.gp" "lines"
back(v, step) = v / (1 + step / 100) - v # to the point at X - 1

do for [p = 1:panel_count] {
    call "common/panel.gp" 96
    set xlabel x_label(p) tc rgb INK
    set ylabel y_label(p) tc rgb INK
    unset logscale
    set ytics autofreq
    if (is_log_y(p)) {
        set yrange [y_min[p] / 1.6:1.6 * y_max[p]]
        set logscale y
        set ytics ()
        set for [e = -4:6] for [lead in "1 2 5"] ytics add (lead * 10.0**e)
    } else {
        set yrange [0:1.12 * max(y_max[p], limit(p))]
    }
    if (is_log_x(p)) {
        lowest = max(x_min[p], 1) / 1.3; highest = max(x_max[p], 1) * 1.3
        set xrange [lowest:highest]
        set logscale x 2
        set xtics ()
        # Tics are as many doublings apart as their texts need.
        room = CHARACTER * (2 + strlen(tic_text(2.0**floor(log2(highest) - 1))))
        doublings = ceil(max(room, 40) * log2(highest / lowest) / (frame_right - frame_left))
        set for [e = int(log2(max(x_min[p], 1))):40:doublings] xtics add (tic_text(2.0**e) 2.0**e)
    } else {
        lowest = x_min[p] - 0.5; highest = x_max[p] + 0.5
        set xrange [lowest:highest]
        set xtics 2**max(0, ceil(log2((highest - lowest) * (CHARACTER * strlen(sprintf("%g", x_max[p])) + 20) / \
                                     (frame_right - frame_left))))
    }
    if (limit(p) > 0 && !is_log_y(p)) {
        set arrow from graph 0, first limit(p) to graph 1, first limit(p) nohead ls RULE
        set label limit_name(p) at graph 0, first limit(p) left offset 1, 0.7 tc rgb FAINT
    }
    if (MARKS_L2 && l2_bytes > lowest && l2_bytes < highest) {
        set arrow from first l2_bytes, graph 0 to first l2_bytes, graph 1 nohead ls RULE
        set label "L2, " . size_text(l2_bytes) at first l2_bytes, graph 0.975 right \
            offset -0.7, 0 tc rgb FAINT
    }
    if (JOINS_GAPS) {
        plot for [c = first_curve[p]:last_curve[p]] data(c) using X:Y \
                 with linespoints ls series_of[c]
    } else {
        plot for [c = first_curve[p]:last_curve[p]] data(c) \
                 using X:Y:(column(STEP) != 0 ? -1 : 0):(back(column(Y), column(STEP))) \
                 with vectors nohead ls series_of[c], \
             for [c = first_curve[p]:last_curve[p]] data(c) using X:Y with points ls series_of[c]
    }
    load "common/clear.gp"
}
