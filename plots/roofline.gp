SUBJECT = "Roofline"
NOTE = "Each point is one case. The roof is peak DRAM bandwidth, then the dense peak of the type."
WIDTH = 1200; COLUMNS = 3
PANEL_HEIGHT = (panel_count > COLUMNS ? 0.6 : 1) * PLOT_HEIGHT + ABOVE + BELOW
# The markers tell the families apart.
call "common/page.gp" "points"

set logscale xy
# A short range would hold only one or two powers of ten.
leads(span) = span > 300 ? "1" : "1 3"
set xlabel "intensity (FLOP/byte)" tc rgb INK
pin_roof(intensity) = intensity * pin_gbps / 1000

do for [p = 1:panel_count] {
    call "common/panel.gp" 90
    peak = peak_tflops[p]
    ridge = peak > 0 && pin_gbps > 0 ? peak / pin_roof(1) : 0
    lowest = max(x_min[p], 0.001); highest = max(x_max[p], lowest)
    if (ridge > 0) { lowest = min(lowest, ridge); highest = max(highest, ridge) }
    lowest = 10.0**floor(log10(lowest / 1.5)); highest = max(3 * highest, 10 * lowest)
    bottom = 10.0**floor(log10(y_min[p] / 1.2)); top = max(2 * max(y_max[p], peak), 10 * bottom)
    # A tic exactly on the edge can be lost to rounding.
    set xrange [0.999 * lowest:highest]
    set yrange [0.999 * bottom:top]
    set xtics ()
    set ytics ()
    set for [e = -4:6] for [lead in leads(highest / lowest)] xtics add (lead * 10.0**e)
    set for [e = -4:6] for [lead in leads(top / bottom)] ytics add (lead * 10.0**e)
    set ylabel "rate (" . rate_unit(p) . ")" tc rgb INK

    if (peak > 0) {
        set arrow from max(ridge, lowest), peak to highest, peak nohead ls RULE
        set label sprintf("%s %s", round_figure(peak), rate_unit(p)) at highest, peak right \
            offset 0, 0.7 tc rgb FAINT
    }
    if (pin_gbps > 0) {
        start = max(lowest, bottom / pin_roof(1))
        end = ridge > 0 ? ridge : min(highest, top / pin_roof(1))
        if (start < end) {
            set arrow from start, pin_roof(start) to end, pin_roof(end) nohead ls RULE
        }
        set label sprintf("slope: %.0f GB/s", pin_gbps) at graph 0.03, 0.975 tc rgb FAINT
    }
    plot for [c = first_curve[p]:last_curve[p]] data(c) using X:Y with points ls series_of[c] lw 1
    load "common/clear.gp"
}
