# Y against an X that starts at 0.
PANEL_HEIGHT = 0.8 * PLOT_HEIGHT + ABOVE + BELOW
call "common/page.gp" "lines"
# Logarithmic panels share a scale.
low = y_min[1]; high = y_max[1]
do for [p = 1:panel_count] { low = min(low, y_min[p]); high = max(high, y_max[p]) }

do for [p = 1:panel_count] {
    call "common/panel.gp" 96
    set xlabel x_label(p) tc rgb INK
    set ylabel y_label(p) tc rgb INK
    set xrange [0:1.04 * x_max[p]]
    set xtics tic_step(max(x_max[p], 0.001) / 7)
    if (is_log_y(p)) {
        set logscale y
        set yrange [10.0**floor(log10(low / 1.1)):10.0**ceil(log10(1.05 * high))]
    } else {
        set yrange [0:1.1 * y_max[p]]
    }
    plot for [c = first_curve[p]:last_curve[p]] data(c) using X:Y with linespoints ls series_of[c]
    load "common/clear.gp"
}
