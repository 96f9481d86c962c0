# The one style. warpgauge-plot loads it before each chart's script, having defined:
#
#   FORMAT, OUTPUT                      "svg" or "png", and the file to write
#   device                              the card's name, as it is to be shown
#   pin_gbps, l2_bytes                  0 where unknown
#   panel_count, panel_name[p]          and likewise for series and category
#   x_min[p], x_max[p], y_min[p], y_max[p]
#   peak_tflops[p]                      for the type of the panel's first row; 0 where unknown
#   first_curve[p], last_curve[p]       a curve is the points of one series in one panel
#   series_of[c]
#   any_fell_back                       whether FELL_BACK is 1 anywhere
#   is_vendor[s], rank[s]               rank counts our series and the vendor's apart, from 1
#
# Names come from the run's files: never eval one, or use it as a format or a file name.

# A curve's file, and its columns. VERSUS is vs_vendor, or 0. STEP is the change in Y from X - 1, in
# percent, and NEW_WAVE is 1 if another wave began in that step. OVER_FLOOR is the time as a
# multiple of floor_us, or 0. FELL_BACK is 1 if some of a network ran in other types or kernels.
data(c) = sprintf("curve%d.tsv", c)
X = 1; Y = 2; CATEGORY = 3; VERSUS = 4; STEP = 5; NEW_WAVE = 6; OVER_FLOOR = 7; FELL_BACK = 8
set datafile separator "\t"
set encoding utf8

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

# Okabe and Ito's colours. Ours is blue, with filled markers and solid lines and bars. The vendor is
# vermilion, with open markers, dashes and hatching.
INK = "#222222"; FAINT = "#666666"; GRID = "#e0e0e0"; BAND = "#eeeeee"
OURS = "#0072b2"; VENDOR = "#d55e00"
PALETTE = OURS . " #009e73 #cc79a7 #222222 #56b4e9"
cycle(list, i) = word(list, (i - 1) % words(list) + 1)
colour(s) = is_vendor[s] ? VENDOR : cycle(PALETTE, rank[s])
marker(s) = int(cycle("7 5 9 13 11 15", rank[s])) - is_vendor[s]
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
NOTE = ""          # a line under the card's name
LOG_X = 0          # whether x doubles from tic to tic
TIC_STEP = 1       # doublings between those tics
LOG_Y = 0          # whether y is logarithmic, or else starts at 0
JOINS_GAPS = 1     # whether a line goes on across whole values of x that were not measured
X_TICS = 16        # the most steps between tics, where x does not double
tic_text(v) = count_text(v)
GROUPED = 0        # whether a category has a bar for each series
MARKS_L2 = 0
SHOWS_FLOOR = 0    # whether a band behind a category's rates reaches the rate of its floor
extra_height(p) = 0 # of a panel, over PANEL_HEIGHT; the same for panels side by side
x_label(p) = X_LABEL
y_label(p) = Y_LABEL
limit(p) = 0       # a ceiling to draw, in the unit of Y
limit_name(p) = ""
