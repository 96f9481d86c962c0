# A cell for each point: series are rows, and categories columns.
SUBJECT = "GEMM: our speed over the vendor's, across m and n"
NOTE = "Above 1, ours is faster. The colour is full at 1.5 times either way."
FULL = log2(1.5)
rows = series_count
array row_name[rows]
do for [s = 1:rows] { row_name[s] = series_name[s] }

# The key explains the two colours, not the rows.
series_count = 2
array series_name[2] = ["auto is faster", "the vendor is faster"]
array is_vendor[2] = [0, 1]
array variant_of[2] = ["auto", "cublaslt"]
FILL(s) = "solid 0.6"
COLUMNS = 1
PANEL_HEIGHT = max(rows, 2) * 48 + ABOVE + BELOW
call "common/page.gp" "bars"

set palette defined (-1 "#e69e66", 0 "white", 1 "#66aad1")
set cbrange [-FULL:FULL]
unset colorbox
unset grid
set tics scale 0
set xlabel "n" tc rgb INK
set ylabel "m" tc rgb INK
set yrange [0.5:rows + 0.5]

do for [p = 1:panel_count] {
    call "common/panel.gp" 96
    set xrange [0.5:x_max[p] + 0.5]
    plot for [c = first_curve[p]:last_curve[p]] data(c) \
             using X:(series_of[c]):(0.49):(0.47):(max(-FULL, min(FULL, log2(column(Y))))):xtic( \
                 category_name[int(column(CATEGORY))]) with boxxyerror fs solid noborder lc palette, \
         for [c = first_curve[p]:last_curve[p]] data(c) \
             using X:(series_of[c]):(round_figure(column(Y))):ytic(row_name[series_of[c]]) \
             with labels tc rgb INK
    load "common/clear.gp"
}
