# The one style. warpgauge-plot loads it before each chart's script, having defined:
#
#   FORMAT, OUTPUT                      "svg" or "png", and the file to write
#   title_count, title_name[i]          the lines of the computed title, which may be one empty one
#   device                              the card's name, as it is to be shown
#   pin_gbps, l2_bytes                  0 where unknown
#   panel_count, panel_name[p]          and likewise for series and category
#   x_min[p], x_max[p], y_min[p], y_max[p]
#   x_of[p], y_of[p]                    the formulas, as in charts.c
#   peak_tflops[p]                      for the type of the panel's first row; 0 where unknown
#   first_curve[p], last_curve[p]       a curve is the points of one series in one panel
#   series_of[c]
#   any_fell_back                       whether FELL_BACK is 1 anywhere
#   variant_of[s], is_vendor[s]         "" and 0, unless the series is one variant
#
# Names come from the run's files: never eval one, or use it as a format or a file name.

# A curve's file, and its columns. VERSUS is vs_vendor, or 0. STEP is the change in Y from X - 1, in
# percent, and NEW_WAVE is 1 if the tiles predict another wave there. OVER_FLOOR is the time as a
# multiple of floor_us, or 0. FELL_BACK is 1 if some of a network ran in other types or kernels.
data(c) = sprintf("curve%d.tsv", c)
X = 1; Y = 2; CATEGORY = 3; VERSUS = 4; STEP = 5; NEW_WAVE = 6; OVER_FLOOR = 7; FELL_BACK = 8
HAS_WAVES = 9
set datafile separator "\t"
set encoding utf8

curves(p) = last_curve[p] - first_curve[p] + 1
min(a, b) = a < b ? a : b
max(a, b) = a > b ? a : b
log2(v) = log(v) / log(2)
round_figure(v) = sprintf(v >= 100 ? "%.0f" : v >= 10 ? "%.1f" : "%.2f", v)
ratio_text(v) = sprintf(v >= 0.1 ? "%.2fx" : v >= 0.01 ? "%.3fx" : "%.4fx", v)
rate_unit(p) = strstrt(panel_name[p], "int8") ? "TOP/s" : "TFLOP/s"
size_text(v) = v >= 2.0**30 ? sprintf("%g GiB", v / 2.0**30) : \
               v >= 2.0**20 ? sprintf("%g MiB", v / 2.0**20) : \
               v >= 2.0**10 ? sprintf("%g KiB", v / 2.0**10) : sprintf("%g B", v)
count_text(v) = v >= 2.0**20 ? sprintf("%gM", v / 2.0**20) : \
                v >= 2.0**10 ? sprintf("%gK", v / 2.0**10) : sprintf("%g", v)
# The next round step above v: 2, 5 or 10 times a power of ten.
decade(v) = 10.0**floor(log10(v))
tic_step(v) = decade(v) * (v <= 2 * decade(v) ? 2 : v <= 5 * decade(v) ? 5 : 10)

# A variant has one colour in every chart: ours are blue, with filled markers and solid lines and
# bars, and the vendor's are red to yellow, with open markers, dashes and hatching. Other series take
# the palette in turn, which has neither.
INK = "#222222"; FAINT = "#666666"; GRID = "#e0e0e0"; BAND = "#eeeeee"
OURS = "#0072b2"; VENDOR = "#d55e00"
VARIANTS = " auto=#0072b2 hopper=#08306b mma=#3f9bd8 tiled=#7fc1ea naive=#a9c3d6" . \
           " vendor=#d55e00 cublaslt=#d55e00 cudnn=#d55e00 cudamemcpy=#d55e00 cublas=#e69f00" . \
           " cublaslt-first=#a50f15 cudnn-first=#a50f15 cublaslt-padded=#8c510a" . \
           " cudnn-padded=#8c510a cublaslt-repacked=#b8a000"
PALETTE = "#009e73 #cc79a7 #5e3c99 #8a9a1c #222222 #999999 #c2185b"
cycle(list, i) = word(list, (int(i) - 1) % words(list) + 1)
listed_at(s) = strstrt(VARIANTS, " " . variant_of[s] . "=#")
listed_colour(at) = VARIANTS[at:at + 6]
rank(s) = int(sum [other = 1:s] listed_at(other) == 0)
colour(s) = listed_at(s) ? listed_colour(listed_at(s) + strlen(variant_of[s]) + 2) : \
                           cycle(PALETTE, rank(s))
marker(s) = int(cycle("7 5 9 13 11 3", sum [other = 1:s] is_vendor[other] == is_vendor[s])) - \
            is_vendor[s]
dash(s) = is_vendor[s] ? 2 : 1
set dashtype 2 (5, 4)
set dashtype 3 (2, 3)
FILL(s) = is_vendor[s] ? "pattern 6" : "solid 1"
RULE = 100 # the line style of a limit, such as peak DRAM bandwidth
set style line RULE lc rgb INK lw 1.3 dt 3

set border 3 lc rgb FAINT
set tics nomirror out scale 0.6, 0 textcolor rgb INK
set grid back lt 1 lc rgb GRID lw 0.8
set format "%g"
unset key

# Lengths are in the SVG's pixels. A chart's script may change any of these.
WIDTH = 1000
MARGIN = 24
FONT = 13          # pixels
CHARACTER = 7.6    # a generous average width at that size
COLUMNS = 2        # the most panels side by side
PLOT_HEIGHT = 400  # of a panel, without its title and x axis
ABOVE = 36         # room for the one
BELOW = 70         # and for the other
NOTE = ""          # a line under SUBJECT, which each script sets, and the card's name
SHOWS_KEY = 1
is_log_x(p) = 0    # whether x doubles from tic to tic
is_log_y(p) = 0    # whether y is logarithmic, or else starts at 0
JOINS_GAPS = 1     # whether a line goes on across whole values of x that were not measured
tic_text(v) = count_text(v) # of panel p
GROUPED = 0        # whether a category has a bar for each series
MARKS_L2 = 0
SHOWS_FLOOR = 0    # whether a band behind a category's rates reaches the rate of its floor
extra_height(p) = 0 # of a panel, over PANEL_HEIGHT; the same for panels side by side
x_label(p) = X_LABEL
y_label(p) = Y_LABEL
limit(p) = 0       # a ceiling to draw, in the unit of Y
limit_name(p) = ""
