/* libFuzzer's target: any bytes, as a results file and as a shapes file. */
#include "harness/plan/shapes.h"
#include "harness/results/result_file.h"

#include <stdlib.h>
#include <string.h>

#define SIZE(axis)                                                                                 \
    { .name = (axis), .min = 1, .max = INT32_MAX, .initial = 1 }
#define PAIRED(axis, pair)                                                                         \
    { .name = (axis), .max = INT32_MAX, .shorthand = (pair) }

static const char *const LAYOUTS[] = {"nt", "nn", "tn", "tt", "nhwc", "nchw", NULL};
static const char *const PASSES[] = {"fwd", "dgrad", "wgrad", NULL};
static const char *const EPILOGUES[] = {"none", "bias", "relu", "gelu", NULL};

/* One family with the columns of every importer. */
static const wg_axis AXES[] = {SIZE("m"),
                               SIZE("n"),
                               SIZE("k"),
                               SIZE("matrices"),
                               SIZE("batch"),
                               SIZE("c"),
                               SIZE("h"),
                               SIZE("w"),
                               SIZE("r"),
                               SIZE("s"),
                               SIZE("groups"),
                               PAIRED("stride_h", "stride"),
                               PAIRED("stride_w", "stride"),
                               PAIRED("pad_h", "pad"),
                               PAIRED("pad_w", "pad"),
                               PAIRED("dil_h", "dil"),
                               PAIRED("dil_w", "dil"),
                               {.name = "causal", .max = 1},
                               {.name = "dtype", .choices = wg_dtype_choices},
                               {.name = "layout", .choices = LAYOUTS},
                               {.name = "pass", .choices = PASSES},
                               {.name = "epilogue", .choices = EPILOGUES}};

static void require(bool condition) {
    if (!condition) {
        abort();
    }
}

static bool describe(const wg_case *point, void *problem, wg_work *work, wg_reason *why) {
    (void)problem;
    (void)work;
    (void)why;
    for (size_t i = 0; i < WG_COUNT(AXES); i++) {
        require(AXES[i].choices ? AXES[i].choices[point->value[i]] != NULL
                                : point->value[i] >= AXES[i].min && point->value[i] <= AXES[i].max);
    }
    return true;
}

static const wg_family FAMILY = {
    .name = "any", .axes = AXES, .axis_count = WG_COUNT(AXES), .describe = describe};

static bool names_the_file(const wg_reason *why) {
    return strncmp(why->text, "f:", 2) == 0;
}

static void read_as_results(const char *bytes, size_t size) {
    static const wg_schema SCHEMAS[] = {{.family = "gemm", .axes = {{"m", "1"}, {"n", "@m"}}}, {0}};
    wg_reason why = {{0}};
    wg_text text;
    wg_table *table = wg_text_copy("f", bytes, size, &text, &why)
                          ? wg_scan_result_table(&text, SCHEMAS, WG_MAY_BE_TORN, &why)
                          : NULL;
    free(text.bytes);
    require(table || names_the_file(&why));
    for (size_t row = 0; table && row < wg_table_rows(table); row++) {
        wg_table_number(table, row, wg_table_heading(table, wg_table_columns(table) - 1));
    }
    wg_table_free(table);
}

static void read_as_shapes(const char *bytes, size_t size) {
    wg_reason why = {{0}};
    wg_text text;
    wg_shapes shapes = {0};
    wg_cases cases = {0};
    wg_case_names names = {0};
    bool accepted = wg_text_copy("f", bytes, size, &text, &why) &&
                    wg_read_shapes(&FAMILY, &text, &shapes, &why) &&
                    wg_expand_shapes(&shapes, &(wg_axis_flags){0}, &cases, &names, &why);
    require(accepted ? cases.count > 0 : names_the_file(&why));
    for (size_t i = 0; accepted && names.items && i < cases.count; i++) {
        require(!strpbrk(names.items[i], "\r\n"));
    }
    free(names.items);
    wg_cases_free(&cases);
    wg_table_free(shapes.table);
    free(text.bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    read_as_results((const char *)data, size);
    read_as_shapes((const char *)data, size);
    return 0;
}
