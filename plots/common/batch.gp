# Time per item against batch, over a strip for each series with its steps and wave boundaries. The
# time falls so steeply at first that one scale would flatten the cliffs, so a long sweep's batches up
# to SPLIT get a plot and a scale of their own.
SPLIT = 16
NOTE = "Lower is better; the scales do not start at 0. Grey bands: multiples of 8. " . \
       "Strips: the change from one batch less."
WIDTH = 1200; COLUMNS = 1
STRIP = 92; GAP = 30; TICS = 24
PANEL_HEIGHT = ABOVE + (panel_count > 1 ? 0.55 : 0.8) * PLOT_HEIGHT + BELOW
# A series without neighbouring batches gets no strip.
array has_strip[last_curve[panel_count]]
do for [c = 1:last_curve[panel_count]] {
    steps = 0
    stats [*:*] [*:*] data(c) using (steps = steps + (column(STEP) != 0 || column(NEW_WAVE) > 0)) nooutput
    has_strip[c] = steps > 0
}
strips(p, from_curve) = int(sum [s = from_curve:last_curve[p]] has_strip[s])
extra_height(p) = strips(p, first_curve[p]) * (GAP + STRIP) + TICS * (strips(p, first_curve[p]) > 0)
call "common/page.gp" "lines"

set grid noxtics
set y2range [0:1]
shown(b) = b >= from && b <= to

do for [p = 1:panel_count] {
    call "common/panel.gp" 90
    page_right = frame_right; times_top = frame_top; times_bottom = frame_bottom - extra_height(p)
    from = x_min[p]
    is_split = from < SPLIT / 2 && x_max[p] >= 2 * SPLIT
    if (is_split) {
        to = SPLIT; frame_right = 300; is_main = 0
        load "common/batch-times.gp"
        load "common/batch-steps.gp"
        from = SPLIT; frame_left = 370
    }
    to = x_max[p]; frame_right = page_right; is_main = 1
    load "common/batch-times.gp"
    load "common/batch-steps.gp"
}
