#include "harness/plan/unknown_columns.h"

#include "harness/plan/cells.h"
#include "harness/table/localized_number.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <string.h>

enum {
    SHORTEST_TYPO = 4,
    MEASURED_DIGITS = 3,
    PROSE_WORDS = 3,
    LONGEST_ENTRY = 72,
    SAMPLED_ROWS = 256
};

/* ---- The words of headings ---- */

static const char REMARKS[] = "note,notes,comment,comments,remark,remarks,description,desc,reason";
static const char MEASURES[] =
    "time,times,timing,timings,runtime,latency,elapsed,duration,throughput,bandwidth,speed,speedup,"
    "slowdown,flop,flops,gflop,gflops,tflop,tflops,tops,macs,gmacs,gbps,gbs,efficiency,utilization,"
    "utilisation,util,mfu,occupancy,intensity,cycles,power,watts,energy,joules,mhz,error,accuracy,"
    "gigaflops,teraflops";
static const char LABELS[] =
    "name,label,title,id,uuid,index,idx,no,line,unnamed,tag,tags,category,case,test,like,model,"
    "network,layer,module,workload,source,origin,owner,author,team,user,ticket,issue,url,link,date,"
    "timestamp,commit,version,host,machine,gpu,device,card,priority,status,result,count,calls,"
    "occurrences,frequency,runs,reps,iterations,iters,params,parameters,share,of,total,mean,avg,"
    "average,median,min,max,std,stddev,p50,p90,p95,p99,best,old,new,before,after,measured,expected,"
    "baseline,reference,ref,ours,vendor,vs,cublas,cublaslt,cudnn,cutlass,torch,pytorch,triton,"
    "request,session,family,sweep,peak,roof,spread,pct,percent,%,memory,mem,workspace,bytes,kb,mb,"
    "gb,kib,mib,gib,who,project,app,application,provider,backend,library,framework,impl,"
    "implementation,v100,a100,h100,h200,b200";
/* A heading with one of these names a setting, whatever else it holds: time_steps, model_dim. */
static const char SETTINGS[] =
    "size,sizes,dim,dims,len,length,width,height,depth,num,n,steps,shape,stride,type,dtype,mode,"
    "format,order,scale,factor,ratio,rate,prob,p,op,kind,precision,bits,limit,kernels,words";
static const char TIME_UNITS[] = "sec,secs,seconds,ms,msec,us,usec,\u00B5s,\u03BCs,ns";
static const char SIZE_UNITS[] = "bytes,kb,mb,gb,kib,mib,gib";
static const char WORD_GAPS[] = " +,;:/(){}'\"";
static const char RESULTS[] =
    "variant,samples,bound,config,kernel,tiles,waves,cache,mode,data,"
    "throttle,fallbacks,causes,digest,vs_vendor_lo,vs_vendor_hi,"
    "sectors_per_request,dram_bytes,l2_hit_pct,bank_conflicts,tensor_pct,pj_per_byte";

/* Cuts off the next word, in lower case: "peakMem (GB)" has peak, mem and gb. */
static bool next_word(wg_span *rest, char word[WG_NAME_SIZE]) {
    wg_span run;
    if (!wg_next_word(rest, " _-.:/*#`()[]", &run)) {
        return false;
    }
    for (size_t i = 1; i + 1 < run.length; i++) {
        const unsigned char *at = (const unsigned char *)run.start + i;
        if (islower(at[-1]) && isupper(at[0]) && islower(at[1])) {
            *rest = (wg_span){run.start + i, rest->length + run.length - i};
            run.length = i;
        }
    }
    wg_normalise_name(run, word);
    return true;
}

static bool has_word(const char *heading, const char *words) {
    wg_span rest = wg_span_of(heading);
    for (char word[WG_NAME_SIZE]; next_word(&rest, word);) {
        if (wg_names_match_key(words, word)) {
            return true;
        }
    }
    return false;
}

static bool is_label(const char *heading) {
    wg_span rest = wg_span_of(heading);
    for (char word[WG_NAME_SIZE]; next_word(&rest, word);) {
        if (!wg_names_match_key(LABELS, word) && isnan(wg_read_number(word))) {
            return false;
        }
    }
    return true;
}

static bool is_remark(const char *heading) {
    wg_span rest = wg_span_of(heading);
    char word[WG_NAME_SIZE];
    return next_word(&rest, word) && wg_names_match_key(REMARKS, word);
}

static bool is_unset(const wg_columns *columns, size_t axis) {
    return !(columns->axes & wg_axis_bit(axis));
}

static bool is_measure(const char *heading) {
    return has_word(heading, MEASURES) || has_word(heading, TIME_UNITS) ||
           (has_word(heading, "s") && (strchr(heading, '/') || has_word(heading, "per")));
}

static bool share_unit(const char *heading, const char *name, const char *units) {
    return has_word(heading, units) && has_word(name, units) && !has_word(heading, MEASURES);
}

/* An axis may look like a measurement or a label itself: beside an absent duration_ms, neither
 * duration_s nor timeout_ms is one. */
static bool resembles_unset_axis(const wg_columns *columns, const char *heading) {
    for (size_t axis = 0; axis < columns->family->axis_count; axis++) {
        const char *name = columns->family->axes[axis].name;
        wg_span rest = wg_span_of(name);
        char first[WG_NAME_SIZE];
        if (is_unset(columns, axis) && next_word(&rest, first) &&
            ((has_word(heading, first) && (is_measure(first) || is_label(first))) ||
             share_unit(heading, name, TIME_UNITS) || share_unit(heading, name, SIZE_UNITS))) {
            return true;
        }
    }
    return false;
}

/* `time` may be short for `time_steps`. */
static bool abbreviates_synonym(const wg_columns *columns, const char *heading) {
    const wg_family *family = columns->family;
    char key[WG_NAME_SIZE], first[WG_NAME_SIZE];
    wg_heading_key(wg_span_of(heading), key);
    for (size_t i = 0; i < family->synonym_count; i++) {
        const wg_synonym *synonym = &family->synonyms[i];
        for (wg_span rest = wg_span_of(synonym->names), name; wg_next_word(&rest, ",", &name);) {
            if (next_word(&name, first) && strcmp(first, key) == 0 && name.length > 0 &&
                wg_listed_axes(family, synonym->axes) & ~columns->axes) {
                return true;
            }
        }
    }
    return false;
}

/* Whether a word of it is a name of the family's, as in "Vertical dilation". */
static bool mentions_axis(const wg_family *family, const char *heading) {
    bool mentions = false;
    for (size_t i = 0; i < family->axis_count; i++) {
        const wg_axis *axis = &family->axes[i];
        mentions |= has_word(heading, axis->shorthand ? axis->shorthand : axis->name);
    }
    for (size_t i = 0; i < family->synonym_count; i++) {
        mentions |= has_word(heading, family->synonyms[i].names);
    }
    return mentions;
}

/* Whether a word names a setting that no column gives. Shorter ones, such as "at", are English. */
static bool names_unset_setting(const wg_columns *columns, const char *word) {
    const wg_family *family = columns->family;
    bool names = false;
    for (size_t i = 0; i < family->axis_count; i++) {
        const wg_axis *axis = &family->axes[i];
        names |= is_unset(columns, i) &&
                 wg_names_match_key(axis->shorthand ? axis->shorthand : axis->name, word);
    }
    for (size_t i = 0; i < family->synonym_count; i++) {
        const wg_synonym *synonym = &family->synonyms[i];
        names |= wg_names_match_key(synonym->names, word) &&
                 (synonym->only || wg_listed_axes(family, synonym->axes) & ~columns->axes);
    }
    return names && strlen(word) > 2;
}

/* A "time window" is a window, but a "time per batch" is a time. */
static bool ends_with_setting(const wg_columns *columns, const char *heading) {
    bool does = false;
    wg_span rest = wg_span_of(heading);
    for (char word[WG_NAME_SIZE]; next_word(&rest, word);) {
        does = names_unset_setting(columns, word);
    }
    return does && !strchr(heading, '/') && !has_word(heading, "per");
}

/* ---- Cells ---- */

/* The first row that has a value, or the count of rows. */
static size_t first_value(const wg_table *table, size_t column) {
    size_t row = 0;
    while (row < wg_table_rows(table) && !*wg_table_cell(table, row, column)) {
        row++;
    }
    return row;
}

bool wg_is_empty_column(const wg_table *table, size_t column) {
    return first_value(table, column) == wg_table_rows(table);
}

static bool is_prose(const char *cell) {
    size_t words = 0;
    wg_span rest = wg_span_of(cell);
    for (wg_span word; wg_next_word(&rest, " ", &word);) {
        words += isalpha((unsigned char)word.start[0]) || (unsigned char)word.start[0] > SCHAR_MAX;
    }
    return words >= PROSE_WORDS;
}

/* Settings are whole numbers, or fractions that are round in decimal or binary: 0.25, 0.125. */
static bool is_measurement(const char *cell) {
    const wg_localized point = wg_read_localized(cell, '.');
    const wg_localized comma = wg_read_localized(cell, ',');
    const double value = wg_read_number(point.is_number ? point.text : comma.text);
    if (point.is_number == comma.is_number || fmod(value, 0x1p-10) == 0) {
        return false;
    }
    char rounded[WG_NUMBER_SIZE];
    wg_write_number(rounded, value, MEASURED_DIGITS - 1);
    return wg_read_number(rounded) != value;
}

static bool is_number(const char *cell) {
    return wg_read_localized(cell, '.').is_number || wg_read_localized(cell, ',').is_number;
}

/* Such as "3", "3x3" or "(3, 3)". */
static bool is_size(const char *cell) {
    return isdigit((unsigned char)cell[strspn(cell, "([ ")]);
}

static bool has_cell(const wg_table *table, size_t column, bool (*test)(const char *)) {
    for (size_t row = 0; row < wg_table_rows(table); row++) {
        if (test(wg_table_cell(table, row, column))) {
            return true;
        }
    }
    return false;
}

/* Whether it is a choice, such as "fp16", of an axis that has no column. "none" says nothing. */
static bool is_unset_choice(const wg_columns *columns, wg_span word) {
    char text[WG_NAME_SIZE];
    wg_normalise_name(word, text);
    for (size_t i = 0; isalpha((unsigned char)*text) && i < columns->family->axis_count; i++) {
        const wg_axis *axis = &columns->family->axes[i];
        int64_t value = 0;
        if (axis->choices && is_unset(columns, i) &&
            wg_parse_cell(axis, text, ',', &value, &(wg_reason){{0}}) &&
            value != (int64_t)wg_find_word(axis->choices, wg_span_of("none"))) {
            return true;
        }
    }
    return false;
}

/* Such as "fp16" or "bias+relu". */
static bool lists_choices(const wg_columns *columns, const char *cell) {
    bool does = isalpha((unsigned char)*cell);
    for (wg_span rest = wg_span_of(cell), word; does && wg_next_word(&rest, WORD_GAPS, &word);) {
        does = is_unset_choice(columns, word);
    }
    return does || is_unset_choice(columns, wg_span_of(cell));
}

/* Such as "u=2", "stride 2" or "{'bias': True}". */
static bool assigns_setting(const wg_columns *columns, const char *cell) {
    bool does = strchr(cell, '=') != NULL, follows_name = false;
    for (wg_span rest = wg_span_of(cell), word; wg_next_word(&rest, WORD_GAPS, &word);) {
        char key[WG_NAME_SIZE];
        wg_heading_key(word, key);
        does |= follows_name && (is_size(key) || wg_names_match_key("true,false", key));
        follows_name = names_unset_setting(columns, key);
    }
    return does;
}

/* Such as "causal self attention". */
static bool mentions_setting(const wg_columns *columns, const char *cell) {
    bool does = false;
    for (wg_span rest = wg_span_of(cell), word; wg_next_word(&rest, WORD_GAPS, &word);) {
        char key[WG_NAME_SIZE];
        does |= is_unset_choice(columns, word) ||
                names_unset_setting(columns, wg_heading_key(word, key));
    }
    return does;
}

/* The share of filled cells that pass. These tests are slow, so a long column is sampled. */
static double share_of_cells(const wg_columns *columns, size_t column,
                             bool (*test)(const wg_columns *, const char *)) {
    const size_t rows = wg_table_rows(columns->table), step = 1 + rows / SAMPLED_ROWS;
    double filled = 0, passed = 0;
    for (size_t row = first_value(columns->table, column); row < rows; row += step) {
        const char *cell = wg_table_cell(columns->table, row, column);
        filled += *cell != '\0';
        passed += test(columns, cell);
    }
    return passed / filled;
}

/* ---- Hints ---- */

/* One letter swapped, added, lost or changed. It is a mere typo only if both ends agree, but for a
 * plural's "s": xseq and stride1 may mean something else than seq and stride. */
static bool is_one_edit(const char *typed, const char *name, bool *is_typo) {
    const size_t typed_length = strlen(typed), length = strlen(name);
    size_t head = 0, tail = 0;
    while (typed[head] && typed[head] == name[head]) {
        head++;
    }
    while (head + tail < typed_length && head + tail < length &&
           typed[typed_length - 1 - tail] == name[length - 1 - tail]) {
        tail++;
    }
    const size_t extra = typed_length - head - tail, missing = length - head - tail;
    const bool is_swap = extra == 2 && missing == 2 && typed[head] == name[head + 1] &&
                         typed[head + 1] == name[head];
    *is_typo = head > 0 && length >= SHORTEST_TYPO && typed_length >= SHORTEST_TYPO &&
               (is_swap || tail > 0 || extra == 0 || (missing == 0 && typed[head] == 's'));
    return is_swap || (extra <= 1 && missing <= 1);
}

/* A hint is given only for a typo that is one edit from exactly one name. */
typedef struct {
    wg_span name;
    size_t count;
    bool is_typo;
} hint;

static void check_typo_of(hint *found, const char *names, const char *key) {
    wg_span rest = wg_span_of(names ? names : "");
    for (wg_span name; wg_next_word(&rest, ",", &name);) {
        char other[WG_NAME_SIZE];
        bool is_typo = false;
        if (is_one_edit(key, wg_heading_key(name, other), &is_typo)) {
            const bool is_new = found->name.length != name.length ||
                                strncmp(found->name.start, name.start, name.length) != 0;
            *found = (hint){name, found->count + is_new, is_typo};
            return;
        }
    }
}

static hint find_typo(const wg_columns *columns, const char *heading) {
    const wg_family *family = columns->family;
    char key[WG_NAME_SIZE];
    wg_heading_key(wg_span_of(heading), key);
    hint found = {.name = wg_span_of("")};
    if (wg_names_match_key(SETTINGS, key)) {
        return found; /* `bits` is a word of its own, and no typo of `bias` */
    }
    for (size_t i = 0; columns->own_names[i]; i++) {
        check_typo_of(&found, columns->own_names[i], key);
    }
    for (size_t i = 0; i < family->axis_count; i++) {
        check_typo_of(&found, family->axes[i].name, key);
        check_typo_of(&found, family->axes[i].shorthand, key);
    }
    const bool has_own = found.count > 0;
    for (size_t i = 0; !has_own && i < family->synonym_count; i++) {
        check_typo_of(&found, family->synonyms[i].names, key);
    }
    return found;
}

/* ---- Verdicts ---- */

size_t wg_find_heading(const wg_table *table, const char *name) {
    for (size_t column = 0; column < wg_table_columns(table); column++) {
        char key[WG_NAME_SIZE];
        if (wg_names_match_key(name,
                               wg_heading_key(wg_span_of(wg_table_heading(table, column)), key))) {
            return column;
        }
    }
    return WG_NO_COLUMN;
}

static bool is_results_table(const wg_table *table) {
    return wg_find_heading(table, "time_us") != WG_NO_COLUMN &&
           wg_find_heading(table, "variant,status") != WG_NO_COLUMN;
}

/* `kernel` is a size in a table of convolutions, and a name in one of timings. */
bool wg_is_result_column(const wg_table *table, size_t column) {
    char key[WG_NAME_SIZE];
    wg_heading_key(wg_span_of(wg_table_heading(table, column)), key);
    return wg_names_match_key(RESULTS, key) &&
           (is_results_table(table) ||
            (strcmp(key, "kernel") == 0 && !has_cell(table, column, is_size)));
}

static bool can_be_ignored(const wg_columns *columns, size_t column) {
    const wg_table *table = columns->table;
    const wg_family *family = columns->family;
    const char *heading = wg_table_heading(table, column);
    if (is_remark(heading) || wg_is_result_column(table, column) ||
        wg_is_empty_column(table, column)) {
        return true;
    }
    if (share_of_cells(columns, column, lists_choices) >= 0.5 ||
        resembles_unset_axis(columns, heading) || abbreviates_synonym(columns, heading)) {
        return false;
    }
    const bool is_setting = has_word(heading, SETTINGS) || ends_with_setting(columns, heading) ||
                            share_of_cells(columns, column, assigns_setting) > 0;
    if (!is_setting && (is_measure(heading) || has_word(heading, REMARKS) || is_label(heading))) {
        return true;
    }
    if (columns->is_record) {
        return (size_t)__builtin_popcountll(columns->axes) == family->axis_count ||
               !has_cell(table, column, is_number);
    }
    return !is_setting && !mentions_axis(family, heading) &&
           find_typo(columns, heading).count == 0 &&
           (has_cell(table, column, is_measurement) ||
            (has_cell(table, column, is_prose) &&
             share_of_cells(columns, column, mentions_setting) == 0));
}

static bool append_names(const wg_columns *columns, wg_reason *why) {
    const char *gap = "; the columns are ";
    for (const char *const *names = columns->own_names; *names; names++, gap = ", ") {
        wg_append(why->text, sizeof why->text, "%s%.*s", gap, (int)strcspn(*names, ","), *names);
    }
    for (size_t axis = 0; axis < columns->family->axis_count; axis++, gap = ", ") {
        wg_append(why->text, sizeof why->text, "%s%s", gap, columns->family->axes[axis].name);
    }
    return false;
}

static bool refuse_column(const wg_columns *columns, size_t column, wg_reason *why) {
    const char *heading = wg_table_heading(columns->table, column);
    const hint typo = find_typo(columns, heading);
    wg_table_refuse(columns->table, WG_HEADER_ROW, why, "column %zu: unknown column '%.48s'",
                    column + 1, heading);
    /* duration_s is no typo of duration_ms: its values are in another unit. */
    char name[WG_NAME_SIZE];
    if (typo.count == 1 && typo.is_typo &&
        !has_word(wg_normalise_name(typo.name, name).start, TIME_UNITS)) {
        wg_append(why->text, sizeof why->text, "; did you mean '%.*s'?", WG_QUOTE(typo.name));
        return false;
    }
    wg_append(why->text, sizeof why->text,
              ", which may change the work. Rename it, or put 'note' before its name to ignore it");
    return append_names(columns, why);
}

bool wg_check_unknown_columns(const wg_columns *columns, const bool *is_known, wg_notes *notes,
                              wg_reason *why) {
    const wg_table *table = columns->table;
    const size_t count = wg_table_columns(table);
    const size_t line = wg_table_line(table, WG_HEADER_ROW);
    if (!memchr(is_known, true, count)) {
        wg_table_refuse(table, WG_HEADER_ROW, why,
                        "no header of known names between commas, semicolons or tabs");
        return append_names(columns, why);
    }
    /* In results, all that lies between these two was measured. */
    const size_t first = wg_find_heading(table, "variant"), last = wg_find_heading(table, "note");
    const bool has_results = is_results_table(table) && first < last && last != WG_NO_COLUMN;
    if (has_results) {
        wg_add_note(notes, line, "ignored columns: the results, from 'variant' to 'note'");
    }
    char note[WG_TEXT_SIZE] = "";
    for (size_t column = 0; column < count; column++) {
        const char *heading = wg_table_heading(table, column);
        /* Spreadsheets leave empty columns, and pandas numbers its rows in an unnamed first one. */
        if (is_known[column] || (!*heading && wg_is_empty_column(table, column))) {
            continue;
        }
        if (!*heading && column > 0) {
            return wg_table_refuse(table, first_value(table, column), why,
                                   "column %zu: a value without a heading", column + 1);
        }
        if (has_results && first <= column && column <= last) {
            continue;
        }
        if (!can_be_ignored(columns, column)) {
            return refuse_column(columns, column, why);
        }
        if (strlen(note) + LONGEST_ENTRY > sizeof note) {
            wg_add_note(notes, line, note);
            note[0] = '\0';
        }
        wg_append(note, sizeof note, "%s '%.48s'", *note ? "," : "ignored columns:", heading);
    }
    if (*note) {
        wg_add_note(notes, line, note);
    }
    return true;
}
