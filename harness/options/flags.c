/* Names match exactly: getopt_long would take a family's --w for --warmup. */
#include "harness/options/flags.h"

#include "harness/options/help.h"
#include "harness/table/escape.h"
#include "harness/table/writer.h"
#include "version.h"

#include <string.h>

enum { MAX_FLAGS = 128, MAX_LINE_WORDS = 2 * MAX_FLAGS };

/* ---- Types ---- */

bool wg_parse_switch_flag(const wg_flag *flag, wg_reason *why) {
    (void)why;
    *flag->to.on = true;
    return true;
}

bool wg_parse_text_flag(const wg_flag *flag, wg_reason *why) {
    (void)why;
    *flag->to.text = flag->text;
    return true;
}

bool wg_parse_integer_flag(const wg_flag *flag, wg_reason *why) {
    return wg_parse_integer(wg_span_of(flag->text), flag->min, flag->max, flag->to.integer, why);
}

bool wg_parse_real_flag(const wg_flag *flag, wg_reason *why) {
    return flag->parse_real(flag->text, flag->to.real, why);
}

bool wg_parse_choice_flag(const wg_flag *flag, wg_reason *why) {
    size_t index = 0;
    if (!wg_choose(flag->choices, wg_span_of(flag->text), &index, why)) {
        return false;
    }
    *flag->to.choice = (unsigned)index;
    return true;
}

/* ---- Messages ---- */

const char *wg_flag_spelling(const char *name, char buffer[WG_NAME_SIZE]) {
    snprintf(buffer, WG_NAME_SIZE, "%s", name);
    for (char *at = buffer; (at = strchr(at, '_'));) {
        *at = '-';
    }
    return buffer;
}

bool wg_blame_flag(const char *name, const char *text, wg_reason *why) {
    char spelling[WG_NAME_SIZE];
    const wg_reason cause = *why;
    return wg_refuse(why, "--%s %.*s: %s", wg_flag_spelling(name, spelling),
                     WG_QUOTE(wg_span_of(text)), cause.text);
}

wg_exit wg_complain(const char *program, wg_exit status, const char *message) {
    fprintf(stderr, "%s: ", program);
    wg_write_text(stderr, WG_FOR_TERMINAL, message);
    fputc('\n', stderr);
    return status;
}

wg_exit wg_finish_output(const char *program, wg_exit status) {
    wg_reason why;
    return wg_flush(stdout, "to standard output", &why)
               ? status
               : wg_complain(program, WG_EXIT_FAILED, why.text);
}

/* ---- Parsing ---- */

/* A command's own flags, and then those that every command has. */
typedef struct {
    wg_flag *items[MAX_FLAGS];
    size_t count;
} flag_list;

static void add_flags(flag_list *list, wg_flag *flags, size_t count) {
    for (size_t i = 0; i < count && list->count < MAX_FLAGS; i++) {
        flags[i].text = NULL;
        list->items[list->count++] = &flags[i];
    }
}

static wg_flag *find_flag(const flag_list *list, wg_span name, wg_reason *why) {
    const char *offered[MAX_FLAGS + 1] = {0};
    for (size_t i = 0, count = 0; i < list->count; i++) {
        if (wg_span_is(name, list->items[i]->name)) {
            return list->items[i];
        }
        if (!list->items[i]->refusal) {
            offered[count++] = list->items[i]->name;
        }
    }
    const char *nearest = wg_nearest_word(offered, name);
    if (nearest) {
        wg_refuse(why, "unknown flag --%.*s; did you mean --%s?", WG_QUOTE(name), nearest);
    } else {
        wg_refuse(why, "unknown flag --%.*s; --help lists the flags", WG_QUOTE(name));
    }
    return NULL;
}

static bool is_flag(const char *word) {
    return strncmp(word, "--", 2) == 0;
}

/* Takes the flag at words[*at], and its value. */
static bool take_flag(const flag_list *list, size_t count, char *const *words, size_t *at,
                      wg_reason *why) {
    const char *word = words[(*at)++] + 2;
    const wg_span name = {word, strcspn(word, "=")};
    const char *value = word[name.length] == '=' ? word + name.length + 1 : NULL;
    wg_flag *flag = find_flag(list, name, why);
    if (!flag) {
        return false;
    }
    if (flag->refusal) {
        return wg_refuse(why, "--%s does not apply here: %s", flag->name, flag->refusal);
    }
    if (flag->text && !flag->repeats) {
        return wg_refuse(why, "--%s is given twice", flag->name);
    }
    if (!flag->value_name && value) {
        return wg_refuse(why, "--%s takes no value", flag->name);
    }
    if (flag->value_name && !value) {
        value = *at < count && !is_flag(words[*at]) ? words[(*at)++] : flag->implied;
    }
    if (flag->value_name && (!value || !*value)) {
        return wg_refuse(why, "--%s needs a value", flag->name);
    }
    flag->text = value ? value : "";
    if (flag->given) {
        *flag->given = true;
    }
    return flag->parse(flag, why) || wg_blame_flag(flag->name, flag->text, why);
}

static bool take_operand(wg_command *command, const char *word, wg_reason *why) {
    if (command->operand_count == command->max_operands) {
        return wg_refuse(why, "unexpected argument '%.*s'; --help shows the usage",
                         WG_QUOTE(wg_span_of(word)));
    }
    command->operands[command->operand_count++] = word;
    return true;
}

static bool parse_words(wg_command *command, const flag_list *list, size_t count,
                        char *const *words, wg_reason *why) {
    command->operand_count = 0;
    for (size_t at = 0; at < count;) {
        if (is_flag(words[at]) ? !take_flag(list, count, words, &at, why)
                               : !take_operand(command, words[at++], why)) {
            return false;
        }
    }
    return true;
}

bool wg_parse_flag_line(wg_flag *flags, size_t count, char *line, wg_reason *why) {
    static const char spaces[] = " \t\n";
    char *words[MAX_LINE_WORDS];
    size_t word_count = 0;
    char *rest = NULL;
    for (char *word = strtok_r(line, spaces, &rest); word; word = strtok_r(NULL, spaces, &rest)) {
        if (word_count == MAX_LINE_WORDS) {
            return wg_refuse(why, "more than %d words of flags", MAX_LINE_WORDS);
        }
        words[word_count++] = word;
    }
    flag_list list = {0};
    add_flags(&list, flags, count);
    return parse_words(&(wg_command){0}, &list, word_count, words, why);
}

bool wg_parse_command(wg_command *command, int argc, char *const *argv, wg_exit *status) {
    bool wants_help = false, wants_version = false;
    wg_flag standard[] = {{"help", NULL, "print this text", WG_SWITCH(&wants_help)},
                          {"version", NULL, "print the version", WG_SWITCH(&wants_version)}};
    flag_list list = {0};
    add_flags(&list, command->flags, command->flag_count);
    add_flags(&list, standard, WG_COUNT(standard));
    wg_reason why;
    if (!parse_words(command, &list, argc > 0 ? (size_t)argc - 1 : 0, argv + 1, &why)) {
        *status = wg_complain(command->name, WG_EXIT_USAGE, why.text);
        return false;
    }
    if (wants_help) {
        wg_print_help(stdout, command, list.items, list.count);
    } else if (wants_version) {
        printf("%s %s (commit %s)\n", command->name, WG_VERSION, WG_COMMIT);
    }
    *status = wg_finish_output(command->name, WG_EXIT_OK);
    return !wants_help && !wants_version;
}
