# Opens the image and writes its heading and key, which appear with the first plot. ARG1 is how
# series are drawn: "lines", "points" or "bars". Panels of PANEL_HEIGHT then follow in a grid.

columns = min(COLUMNS, panel_count)
panel_width = (WIDTH - MARGIN) / real(columns)

TITLE_LINE = 25
has_title = title_name[1] ne ""
subject_y = has_title ? 27 + TITLE_LINE * title_count : 26

# The key wraps like a line of text.
SAMPLE = 30; KEY_LINE = 22
array key_x[series_count]
array key_y[series_count]
at_x = MARGIN
at_y = subject_y + (NOTE eq "" ? 28 : 48)
do for [s = 1:series_count] {
    entry = SAMPLE + 28 + CHARACTER * strlen(series_name[s])
    if (at_x > MARGIN && at_x + entry > WIDTH) {
        at_x = MARGIN
        at_y = at_y + KEY_LINE
    }
    key_x[s] = at_x
    key_y[s] = at_y
    at_x = at_x + entry
}
heading_height = SHOWS_KEY ? at_y + 16 : key_y[1] - 10

panel_height(p) = PANEL_HEIGHT + extra_height(p)
panel_left(p) = panel_width * ((p - 1) % columns)
panel_top(p) = heading_height + int(sum [line = 1:(p - 1) / columns] panel_height(line * columns))
height = panel_top(panel_count) + panel_height(panel_count)
across(v) = v / real(WIDTH)
down(v) = 1 - v / real(height)

# cairo's fonts are in points of 4/3 pixel, and its markers are larger. Its images have a
# greatest height.
PNG_SCALE = min(1.5, 32000.0 / height)
if (FORMAT eq "svg") {
    set terminal svg size WIDTH, height noenhanced font sprintf("sans-serif,%d", FONT) \
        background rgb "white"
    POINT = 0.8
} else {
    set terminal pngcairo size WIDTH * PNG_SCALE, height * PNG_SCALE noenhanced \
        font sprintf("sans-serif,%d", FONT) fontscale 0.75 * PNG_SCALE linewidth PNG_SCALE \
        dashlength 2 background rgb "white"
    POINT = 1.15 * PNG_SCALE
}
set output OUTPUT
set for [s = 1:series_count] style line s lc rgb colour(s) lw 1.8 dt dash(s) pt marker(s) ps POINT
set multiplot

# A long line is set smaller.
title_size(i) = int(min(FONT + 6, 1.8 * (WIDTH - 2 * MARGIN) / max(strlen(title_name[i]), 1)))
set for [i = 1:title_count] label title_name[i] at screen across(MARGIN), down(1 + TITLE_LINE * i) \
    font sprintf(",%d", title_size(i)) tc rgb INK
set label SUBJECT . ". " . device at screen across(MARGIN), down(subject_y) \
    font sprintf(",%d", has_title ? FONT : FONT + 3) tc rgb INK
set label NOTE at screen across(MARGIN), down(subject_y + 21) font sprintf(",%d", FONT - 1) \
    tc rgb FAINT
do for [s = 1:SHOWS_KEY * series_count] {
    left = across(key_x[s]); right = across(key_x[s] + SAMPLE); middle = down(key_y[s])
    set label series_name[s] at screen right + across(8), middle tc rgb INK
    if (ARG1 eq "bars") {
        eval "set object rectangle from screen left, down(key_y[s] + 6) " . \
             "to screen right, down(key_y[s] - 6) noclip fc rgb colour(s) " . \
             "fs " . FILL(s) . " border lc rgb colour(s)"
    } else {
        set label "" at screen (left + right) / 2, middle \
            point pt marker(s) ps POINT lc rgb colour(s) lw 1.8
    }
    if (ARG1 eq "lines") {
        set arrow from screen left, middle to screen right, middle nohead ls s
    }
}
