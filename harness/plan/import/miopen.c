/* MIOpenDriver commands, bare or as MIOPEN_ENABLE_LOGGING_CMD=1 prints them. Every flag takes a
 * value, and letter case matters. */
#include "harness/plan/import/importer.h"

#include <inttypes.h>

/* With the bytes of a no-break space, which commands copied from a web page hold. */
#define GAPS " \t\"',\xC2\xA0"

enum { BATCH, C, H, W, K, R, S, SIZES = 14, PASSES = SIZES, DIMENSIONS, NUMBERS, ALL_PASSES = 7 };

/* The first SIZES are in the order of the columns. */
static const struct {
    const char *short_name, *long_name;
    int64_t initial;
} FLAGS[NUMBERS] = {
    {"-n", "--batchsize", 100}, {"-c", "--in_channels", 3},   {"-H", "--in_h", 32},
    {"-W", "--in_w", 32},       {"-k", "--out_channels", 32}, {"-y", "--fil_h", 3},
    {"-x", "--fil_w", 3},       {"-u", "--conv_stride_h", 1}, {"-v", "--conv_stride_w", 1},
    {"-p", "--pad_h", 0},       {"-q", "--pad_w", 0},         {"-l", "--dilation_h", 1},
    {"-j", "--dilation_w", 1},  {"-g", "--group_count", 1},   {"-F", "--forw", 0},
    {"-_", "--spatial_dim", 2}};

static const wg_log_term OPERATIONS[] = {
    {"conv", "fp32", NULL},
    {"convfp16", "fp16", NULL},
    {"convbfp16", "bf16", NULL},
    {"convint8", "int8", NULL},
    {NULL, NULL, "skipped: no convolution, or one of a type that has no dtype here"}};

static const wg_log_term LAYOUTS[] = {{"NCHW", "nchw", NULL},
                                      {"NHWC", "nhwc", NULL},
                                      {NULL, NULL, "skipped: a layout other than NCHW and NHWC"}};

typedef struct {
    int64_t number[NUMBERS];
    wg_span layout;
    const char *unsupported; /* why it has no row */
    bool has_layout[2];      /* NCHW and NHWC, among the filter's and the output's */
} command;

static bool is_flag(wg_span word, const char *short_name, const char *long_name) {
    return wg_span_is(word, short_name) || wg_span_is(word, long_name);
}

static bool read_flag(wg_span flag, wg_span value, command *conv) {
    for (size_t i = 0; i < NUMBERS; i++) {
        if (is_flag(flag, FLAGS[i].short_name, FLAGS[i].long_name)) {
            return wg_read_size(value, &conv->number[i]);
        }
    }
    if (is_flag(flag, "-I", "--in_layout")) {
        conv->layout = value;
    } else if (is_flag(flag, "-f", "--fil_layout") || is_flag(flag, "-O", "--out_layout")) {
        conv->has_layout[wg_span_is(value, "NHWC")] = true;
    } else if (is_flag(flag, "-m", "--mode") && wg_span_is(value, "trans")) {
        conv->unsupported = "skipped: a transposed convolution";
    } else if (is_flag(flag, "-z", "--pad_mode") && !wg_span_is(value, "default")) {
        conv->unsupported = "skipped: a --pad_mode that overrides the pads";
    }
    return flag.start[0] == '-';
}

static bool read_flags(wg_span line, command *conv) {
    *conv = (command){.layout = wg_span_of("NCHW")};
    for (size_t i = 0; i < NUMBERS; i++) {
        conv->number[i] = FLAGS[i].initial;
    }
    /* A shell's redirection, pipe or comment ends the command. */
    for (wg_span flag, value; wg_next_word(&line, GAPS, &flag) && !wg_span_contains(flag, ">") &&
                              flag.start[0] != '|' && flag.start[0] != '#';) {
        if (!wg_next_word(&line, GAPS, &value) || !read_flag(flag, value, conv)) {
            return false;
        }
    }
    if (conv->number[DIMENSIONS] != 2) {
        conv->unsupported = "skipped: a convolution that is not in two dimensions";
    }
    return conv->number[PASSES] <= ALL_PASSES;
}

static void add_rows(const command *conv, const char *dtype, const char *layout, size_t calls,
                     wg_log *log) {
    static const char *const passes[] = {"fwd", "dgrad", "wgrad"};
    const int64_t *size = conv->number;
    for (size_t pass = 0; pass < WG_COUNT(passes); pass++) {
        if (size[PASSES] != 0 && !(size[PASSES] >> pass & 1)) {
            continue;
        }
        char cells[2 * WG_TEXT_SIZE] = "";
        for (size_t i = 0; i < SIZES; i++) {
            wg_append(cells, sizeof cells, "%" PRId64 ",", size[i]);
        }
        wg_append(cells, sizeof cells,
                  "%s,%s,%s,%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64 " %" PRId64 "x%" PRId64
                  "x%" PRId64 " %s",
                  passes[pass], dtype, layout, size[BATCH], size[C], size[H], size[W], size[K],
                  size[R], size[S], passes[pass]);
        wg_log_row(log, cells, calls);
    }
}

/* Leaves the line at the flags. */
static bool find_operation(wg_span *line, wg_span *operation) {
    if (!wg_skip_past(line, "MIOpenDriver")) {
        return false;
    }
    wg_skip_prefix(line, ".exe");
    wg_next_word(line, GAPS, operation);
    wg_span flags = *line;
    wg_span first;
    return wg_next_word(&flags, GAPS, &first) && first.start[0] == '-';
}

static bool recognises(wg_span line) {
    wg_span operation;
    return find_operation(&line, &operation);
}

static bool read_line(wg_span line, wg_log *log) {
    bool is_search = wg_span_contains(line, "[LogCmdFindConvolution]");
    wg_span operation = {"", 0};
    find_operation(&line, &operation);
    const char *dtype = wg_translate(log, OPERATIONS, operation);
    if (!dtype) {
        return true;
    }
    command conv;
    if (!read_flags(line, &conv)) {
        return false;
    }
    if (conv.unsupported) {
        wg_log_note(log, conv.unsupported);
        return true;
    }
    const char *layout = wg_translate(log, LAYOUTS, conv.layout);
    if (!layout) {
        return true;
    }
    if (conv.has_layout[!wg_span_is(conv.layout, "NHWC")]) {
        wg_log_note(log, "approximated: the filter and the output take the input's layout");
    }
    if (is_search) {
        wg_log_note(log, "an algorithm search gives its shape, but counts as no call");
    }
    add_rows(&conv, dtype, layout, !is_search, log);
    return true;
}

const wg_importer wg_miopen_importer = {
    .title = "a list of MIOpenDriver commands",
    .columns =
        "batch,c,h,w,k,r,s,stride_h,stride_w,pad_h,pad_w,dil_h,dil_w,groups,pass,dtype,layout",
    .hint = "it needs a 2-D conv, convfp16, convbfp16 or convint8 command",
    .counts_calls = true,
    .recognises = recognises,
    .read = read_line,
};
