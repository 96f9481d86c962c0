# A horizontal bar of length Y for each point, with its figure.
ABOVE = ABOVE + 10 # for the limit's name
bars = 1
do for [p = 1:GROUPED * panel_count] { bars = max(bars, curves(p)) }
pitch = 10 + 17 * bars
longest = 0
do for [i = 1:category_count] { longest = max(longest, strlen(category_name[i])) }
# Each panel needs room for its bars beside the names.
COLUMNS = max(1, min(COLUMNS, int(WIDTH / (250 + CHARACTER * longest))))
# Panels side by side are as tall as the one with the most bars.
array rows[panel_count]
do for [p = 1:panel_count] {
    rows[p] = 0
    leftmost = p - (p - 1) % COLUMNS
    do for [q = leftmost:min(leftmost + COLUMNS - 1, panel_count)] {
        rows[p] = max(rows[p], x_max[q])
    }
}
PANEL_HEIGHT = ABOVE + BELOW
extra_height(p) = ceil(pitch * rows[p])
if (any_fell_back) { NOTE = NOTE . " * Some layers ran in other types or kernels." }
call "common/page.gp" "bars"

thickness = 16.0 / pitch
centre(c) = column(X) + (GROUPED ? c - (first_curve[p] + last_curve[p]) / 2.0 : 0) * 17.0 / pitch
# Ours also says how it stands against the vendor.
compares(c) = column(VERSUS) > 0 && !is_vendor[series_of[c]]
figure(c) = round_figure(column(Y)) . (column(FELL_BACK) > 0 ? "*" : "") . \
            (compares(c) ? " (" . ratio_text(column(VERSUS)) . ")" : "")
# A figure that would cross the limit's line goes beyond it.
figure_end(c) = column(Y) + per_pixel * (10 + CHARACTER * strlen(figure(c)))
figure_x(c) = figure_end(c) > limit(p) ? max(column(Y), limit(p)) : column(Y)
set grid noytics
set ytics scale 0

do for [p = 1:panel_count] {
    axis_room = MARGIN + 12 + CHARACTER * longest
    call "common/panel.gp" axis_room
    figure_room = 0
    do for [c = first_curve[p]:last_curve[p]] {
        stats [*:*] [*:*] data(c) \
            using (figure_room = max(figure_room, 10 + CHARACTER * strlen(figure(c)))) nooutput
    }
    per_pixel = max(y_max[p], limit(p)) / (frame_right - frame_left - figure_room)
    set xlabel y_label(p) tc rgb INK
    set xrange [0:per_pixel * (frame_right - frame_left)]
    set xtics tic_step(per_pixel * 55)
    set yrange [rows[p] + 0.5:0.5]
    if (limit(p) > 0) {
        set arrow from first limit(p), graph 0 to first limit(p), graph 1 nohead ls RULE
        set label limit_name(p) at first limit(p), graph 1 right offset 0, 0.6 tc rgb FAINT
    }
    # A fill style cannot be an expression, so the command is put together as text.
    parts = !SHOWS_FLOOR ? "" : "for [c = first_curve[p]:last_curve[p]] data(c) " . \
        "using (0):X:(0):(column(Y) * column(OVER_FLOOR)):" . \
        "(column(X) - 0.46):(column(X) + 0.46) with boxxyerror lc rgb GRID fs solid 1 noborder, "
    do for [c = first_curve[p]:last_curve[p]] {
        parts = parts . sprintf("data(%d) using (0):(centre(%d)):(0):Y:", c, c) . \
            sprintf("(centre(%d) - thickness / 2):(centre(%d) + thickness / 2) ", c, c) . \
            sprintf("with boxxyerror lc rgb colour(%d) fs %s, ", series_of[c], FILL(series_of[c]))
    }
    eval "plot " . parts . \
        "for [c = first_curve[p]:last_curve[p]] data(c) " . \
        "using (figure_x(c)):(centre(c)):(figure(c)) with labels " . \
        "left offset 0.6, 0 tc rgb INK, " . \
        "for [c = first_curve[p]:last_curve[p]] data(c) " . \
        "using (0):X:ytic(category_name[int(column(CATEGORY))]) with dots lc rgb FAINT"
    load "common/clear.gp"
}
