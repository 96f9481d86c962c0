/* The flag parser. A program lists its flags in a table, each with a type and the variable that it
 * sets; --help comes from the same table, and the man page from --help.
 *
 *     wg_flag flags[] = {{"out", "DIR", "where the charts go", WG_TEXT(&out)},
 *                        {"all", NULL, "list every row", WG_SWITCH(&lists_all)}};
 */
#ifndef WG_OPTIONS_FLAGS_H
#define WG_OPTIONS_FLAGS_H

#include "harness/options/units.h"

#include <stdio.h>

typedef struct wg_flag wg_flag;

/* Stores the flag's `text` in its variable, or says what was expected. */
typedef bool wg_flag_parser(const wg_flag *flag, wg_reason *why);

struct wg_flag {
    const char *name;       /* without the dashes */
    const char *value_name; /* for --help; NULL for a switch, which takes no value */
    const char *help;

    /* The type: set these with one of the macros below. */
    wg_flag_parser *parse;
    union {
        bool *on;
        const char **text;
        int64_t *integer;
        double *real;
        unsigned *choice;
        void *other;
    } to;
    const char *const *choices; /* ends with NULL; --help lists them unless `value_name` does */
    int64_t min, max;
    bool (*parse_real)(const char *text, double *value, wg_reason *why);

    const char *section; /* a heading that --help prints above this flag */
    const char *implied; /* the value if the flag is given without one; NULL: it needs one */
    const char *refusal; /* why this program does not take the flag, which --help then omits */
    bool repeats;        /* it may be given more than once, and `parse` sees each value */
    bool *given;         /* set if the flag is given; several flags may share one */

    const char *text; /* set by the parser: the value as it was typed, or NULL */
};

wg_flag_parser wg_parse_switch_flag, wg_parse_text_flag, wg_parse_integer_flag, wg_parse_real_flag,
    wg_parse_choice_flag;

#define WG_SWITCH(variable) .parse = wg_parse_switch_flag, .to.on = (variable)
#define WG_TEXT(variable) .parse = wg_parse_text_flag, .to.text = (variable)
#define WG_INTEGER(variable, least, most)                                                          \
    .parse = wg_parse_integer_flag, .to.integer = (variable), .min = (least), .max = (most)
/* `parser` is one of units.h's. */
#define WG_REAL(variable, parser)                                                                  \
    .parse = wg_parse_real_flag, .to.real = (variable), .parse_real = (parser)
/* `variable` is an enumeration in the order of `names`. */
#define WG_CHOICE(variable, names)                                                                 \
    .parse = wg_parse_choice_flag, .to.choice = (variable), .choices = (names)
#define WG_CUSTOM(variable, parser) .parse = (parser), .to.other = (variable)

typedef struct {
    const char *name;    /* of the executable */
    const char *usage;   /* what follows the name; a line for each form */
    const char *summary; /* its first sentence becomes the man page's NAME */
    wg_flag *flags;
    size_t flag_count;
    const char **operands; /* receives the arguments that are not flags */
    size_t max_operands;

    /* The rest of --help, in order. Each may be NULL. */
    void (*print_sections)(FILE *stream, const void *context);
    const void *context;
    const char *notes;
    const char *examples; /* a line each */
    const char *exit_status;

    size_t operand_count; /* set by the parser */
} wg_command;

/* Parses a command line, and answers --help and --version. Returns false if the program should
 * exit with `status`, having printed the answer or the error. */
bool wg_parse_command(wg_command *command, int argc, char *const *argv, wg_exit *status);

/* Parses flags in one string, which is cut up at its spaces and must outlive the variables. */
bool wg_parse_flag_line(wg_flag *flags, size_t count, char *line, wg_reason *why);

/* Rewrites a reason as "--NAME TEXT: reason", and returns false. */
bool wg_blame_flag(const char *name, const char *text, wg_reason *why);
/* A column's name as its flag is spelt: kv_heads is kv-heads. */
const char *wg_flag_spelling(const char *name, char buffer[WG_NAME_SIZE]);

/* Prints "PROGRAM: MESSAGE" on standard error, and returns `status`. */
wg_exit wg_complain(const char *program, wg_exit status, const char *message);
/* Flushes standard output. Returns `status`, or WG_EXIT_FAILED after reporting a write error. */
wg_exit wg_finish_output(const char *program, wg_exit status);

#endif
