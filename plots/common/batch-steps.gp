# Plots a strip for each series: each batch's change from the one before, with a figure above each
# cliff, and every predicted wave boundary, whether or not the time rose there.
CLIFF = 4 # percent
rise = 0; fall = 0
note_step(step) = (rise = max(rise, step), fall = min(fall, step))
do for [c = first_curve[p]:last_curve[p]] {
    stats [*:*] [*:*] data(c) using (shown(column(X)) ? note_step(column(STEP)) : 0) nooutput
}
# The upper part is for the figures and the boundaries' marks.
bottom = 1.1 * min(fall, -3); top = bottom + 1.75 * (max(rise, 3) - bottom)
set yrange [bottom:top]
set ytics tic_step((top - bottom) / 5)
set ylabel is_main && is_split ? "" : "step (%)" tc rgb INK
set xzeroaxis lt 1 lc rgb FAINT lw 1
set boxwidth 0.7
figure(step) = shown(column(X)) && step >= CLIFF ? sprintf("%.0f", step) : ""
boundary(rose) = shown(column(X)) && column(NEW_WAVE) > 0 && (column(STEP) > 0) == rose ? \
                 column(X) : NaN

frame_bottom = frame_bottom + TICS
do for [c = first_curve[p]:last_curve[p]] {
    if (!has_strip[c]) { continue }
    frame_top = frame_bottom + GAP; frame_bottom = frame_top + STRIP
    load "common/frame.gp"
    set xtics format strips(p, c) == 1 ? "%g" : ""
    if (strips(p, c) == 1) { set xlabel "batch (items)" tc rgb INK }
    load "common/batch-bands.gp"
    predicted = 0; hits = 0; known = 0
    stats [*:*] [*:*] data(c) using (predicted = predicted + column(NEW_WAVE), \
                                     hits = hits + column(NEW_WAVE) * (column(STEP) > 0), \
                                     known = known + column(HAS_WAVES)) nooutput
    if (is_main) {
        score = known == 0 ? "It reports no waves, so no boundary is predicted" : \
            predicted == 0 ? "No wave boundary is predicted" : \
            sprintf("Predicted wave boundaries: %d, of which %d came (▼) and %d did not (×)", \
                    predicted, hits, predicted - hits)
        set label series_name[series_of[c]] . ". " . score \
            at graph 0, 1 offset 0, 0.6 font sprintf(",%d", FONT - 1) tc rgb colour(series_of[c])
    }
    plot data(c) using X:(shown(column(X)) ? column(STEP) : 0) with boxes \
             lc rgb colour(series_of[c]) fs solid (is_vendor[series_of[c]] ? 0.25 : 1) border, \
         data(c) using X:STEP:(figure(column(STEP))) with labels offset 0, 0.5 \
             font sprintf(",%d", FONT - 2) tc rgb colour(series_of[c]), \
         data(c) using (boundary(1)):(0.91) axes x1y2 with points pt 11 ps POINT \
             lc rgb colour(series_of[c]), \
         data(c) using (boundary(0)):(0.91) axes x1y2 with points pt 2 ps POINT lw 1.6 lc rgb INK
    load "common/clear.gp"
}
unset xzeroaxis
