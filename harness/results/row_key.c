#include "harness/results/row_key.h"

#include "harness/base/number.h"
#include "harness/base/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { EXACT_DIGITS = 17 };

/* Repeated from the families, since linking one brings in its kernels and CUDA. A test holds the
 * two together. A default that starts with '@' is the value of that earlier axis. */
static const struct {
    const char *family, *defaults;
} built_in[] = {
    {"memory", "pattern=copy bytes=1073741824 word=0 loads=0 threads=0 offset=0 stride=1 window=0 "
               "form=any dtype=fp32 row_length=1024 rows=0 repeats=0 walkers=256"},
    {"gemm", "m=1024 n=1024 k=1024 batch=1 matrices=1 dtype=bf16 layout=nt epilogue=none "
             "residual=none"},
    {"conv", "batch=1 c=64 h=56 w=@h k=64 r=3 s=@r stride_h=1 stride_w=1 pad_h=0 pad_w=0 dil_h=1 "
             "dil_w=1 groups=1 pass=fwd dtype=fp16 layout=nhwc epilogue=none residual=none"},
    {"attention", "batch=1 heads=12 kv_heads=@heads seq=1024 kv_seq=@seq head_dim=64 causal=0 "
                  "pass=fwd dtype=bf16"},
    {"model", "model=resnet50 dtype=fp16 pass=infer size=0 seq=0 classes=0 eager=0 recompute=0 "
              "pad=0 accumulate=1 batch=1"},
    {"transfer", "test=copy bytes=0 direction=h2d memory=pinned work_us=0 streams=1 workers=1 "
                 "gpus=1 source=0 target=0"},
    {"load", "test=serve model=resnet50 dtype=fp16 size=0 seq=0 arrivals=poisson extreme_pct=10 "
             "extreme_items=8 batch=16 wait_us=500 streams=1 queue=1024 tenant=none fallback=0 "
             "fail_ms=0 duration_ms=2000 slo_us=0 rate=0 load_pct=70"},
};

typedef struct {
    wg_span name, value;
} setting;

typedef struct {
    setting items[WG_MAX_AXES];
    size_t count;
} settings;

static wg_span default_value(const settings *earlier, wg_span stated) {
    for (size_t i = 0; stated.start[0] == '@' && i < earlier->count; i++) {
        wg_span name = earlier->items[i].name;
        if (name.length == stated.length - 1 &&
            memcmp(name.start, stated.start + 1, name.length) == 0) {
            return earlier->items[i].value;
        }
    }
    return stated;
}

static void read_built_in(const wg_table *table, size_t row, const char *defaults, settings *axes) {
    wg_span rest = wg_span_of(defaults);
    for (wg_span stated; axes->count < WG_MAX_AXES && wg_next_item(&rest, ' ', &stated);) {
        wg_span name = {0};
        wg_next_item(&stated, '=', &name);
        char column[WG_NAME_SIZE] = "";
        wg_append(column, sizeof column, "%.*s", WG_QUOTE(name));
        wg_span cell = wg_trim(wg_span_of(wg_table_text(table, row, column)));
        wg_span value = cell.length > 0 ? cell : default_value(axes, stated);
        axes->items[axes->count++] = (setting){name, value};
    }
}

static int by_heading(const void *a, const void *b) {
    return strcmp(((const setting *)a)->name.start, ((const setting *)b)->name.start);
}

/* The harness writes any family's axes between these two columns. */
static bool read_other(const wg_table *table, size_t row, settings *axes, wg_reason *why) {
    size_t before = wg_table_find(table, "name");
    size_t after = wg_table_find(table, "variant");
    if (before >= after || after - before - 1 > WG_MAX_AXES) {
        return wg_table_refuse(table, row, why,
                               "the family '%.48s' is not built in, so its axes (%d at most) must "
                               "be the columns between name and variant",
                               wg_table_text(table, row, "family"), WG_MAX_AXES);
    }
    for (size_t column = before + 1; column < after; column++) {
        axes->items[axes->count++] =
            (setting){wg_span_of(wg_table_heading(table, column)),
                      wg_trim(wg_span_of(wg_table_cell(table, row, column)))};
    }
    qsort(axes->items, axes->count, sizeof *axes->items, by_heading);
    return true;
}

/* A spreadsheet may have turned 4096 into 4096.0. Plain digits stay, as a double may round them. */
static void append_value(char text[WG_AXES_TEXT_SIZE], wg_span value) {
    char *start = text + strlen(text);
    wg_append(text, WG_AXES_TEXT_SIZE, "%.*s", (int)value.length, value.start);
    double number = strpbrk(start, ".eE") ? wg_read_number(start) : (double)NAN;
    if (!isnan(number)) {
        char digits[WG_NUMBER_SIZE];
        wg_write_number(digits, number, EXACT_DIGITS);
        *start = '\0';
        wg_append(text, WG_AXES_TEXT_SIZE, "%s", digits);
    }
}

static const char *defaults_of(const char *family) {
    for (size_t i = 0; i < WG_COUNT(built_in); i++) {
        if (strcmp(built_in[i].family, family) == 0) {
            return built_in[i].defaults;
        }
    }
    return NULL;
}

bool wg_is_number_axis(const char *family, const char *column) {
    const char *defaults = defaults_of(family);
    wg_span rest = wg_span_of(defaults ? defaults : "");
    for (wg_span stated; wg_next_item(&rest, ' ', &stated);) {
        if (wg_skip_prefix(&stated, column) && wg_skip_prefix(&stated, "=")) {
            return strchr("@0123456789", stated.start[0]) != NULL;
        }
    }
    return false;
}

bool wg_spell_axes(const wg_table *table, size_t row, char text[WG_AXES_TEXT_SIZE],
                   wg_reason *why) {
    settings axes = {0};
    const char *defaults = defaults_of(wg_table_text(table, row, "family"));
    if (defaults) {
        read_built_in(table, row, defaults, &axes);
    } else if (!read_other(table, row, &axes, why)) {
        return false;
    }
    text[0] = '\0';
    for (size_t i = 0; i < axes.count; i++) {
        wg_span name = axes.items[i].name;
        wg_append(text, WG_AXES_TEXT_SIZE, "%s%.*s=", i > 0 ? " " : "", (int)name.length,
                  name.start);
        append_value(text, axes.items[i].value);
    }
    return strlen(text) < WG_AXES_TEXT_SIZE - 1 ||
           wg_table_refuse(table, row, why, "the axes take over %d bytes", WG_AXES_TEXT_SIZE - 2);
}
