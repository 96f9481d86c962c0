# Time per item against batch. It falls so steeply at first that one scale would flatten the cliffs,
# so the batches from SPLIT on get a plot and a scale of their own, with each step's change below.
SPLIT = 16
LAST = 64
NOTE = "Lower is better; the scales do not start at 0. Grey bands: multiples of 8. " . \
       "Upright lines: the last wave of tiles overflows, where that is known."
WIDTH = 1200; COLUMNS = 1
STRIP = 130; GAP = 22
PANEL_HEIGHT = ABOVE + PLOT_HEIGHT + GAP + STRIP + BELOW
call "common/page.gp" "lines"
load "common/batch-helpers.gp"

do for [p = 1:panel_count] {
    call "common/panel.gp" 90
    page_right = frame_right
    panel_bottom = frame_bottom

    from = 1; to = SPLIT
    frame_right = 300
    load "common/frame.gp"
    set xlabel "batch (items)" tc rgb INK
    set xtics (1, 4, 8, 12, 16)
    load "common/batch-times.gp"

    from = SPLIT; to = max(LAST, x_max[p])
    frame_left = 390; frame_right = page_right; frame_bottom = frame_top + PLOT_HEIGHT
    load "common/frame.gp"
    unset xlabel
    set xtics 8 format ""
    load "common/batch-times.gp"

    frame_top = frame_bottom + GAP; frame_bottom = panel_bottom
    load "common/frame.gp"
    set xlabel "batch (items)" tc rgb INK
    set xtics 8 format "%g"
    load "common/batch-steps.gp"
}
