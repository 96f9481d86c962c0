# As common/batch.gp, over just the batches that were measured. A long sweep's first few would flatten
# its cliffs, so they are left to the throughput chart.
TITLE = "Networks: time per item by batch size"
NOTE = "Lower is better; the scale does not start at 0. Grey bands: multiples of 8. " . \
       "Step: the change from one batch less."
COLUMNS = 1
STRIP = 130; GAP = 22
PANEL_HEIGHT = ABOVE + 0.7 * PLOT_HEIGHT + GAP + STRIP + BELOW
call "common/page.gp" "lines"
load "common/batch-helpers.gp"

do for [p = 1:panel_count] {
    call "common/panel.gp" 90
    panel_bottom = frame_bottom
    to = x_max[p]
    from = to >= 32 ? max(x_min[p], 7) : x_min[p]
    tic = 2**max(0, ceil(log2(max(to - from, 1) / 16.0)))

    frame_bottom = panel_bottom - STRIP - GAP
    load "common/frame.gp"
    unset xlabel
    set xtics tic format ""
    load "common/batch-times.gp"

    frame_top = frame_bottom + GAP; frame_bottom = panel_bottom
    load "common/frame.gp"
    set xlabel "batch (items)" tc rgb INK
    set xtics tic format "%g"
    load "common/batch-steps.gp"
}
