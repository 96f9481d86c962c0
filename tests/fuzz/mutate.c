/* mutate TESTS SEED RUNS: gives each parser RUNS mutations of its seed file under the folder TESTS.
 * The same arguments give the same inputs on any machine. */
#include "harness/base/hash.h"
#include "tests/fuzz/parsers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INPUT = 8192, MAX_EDITS = 4, LONGEST_COPY = 120, DECIMAL = 10 };

typedef struct {
    char bytes[MAX_INPUT];
    size_t size;
} input;

static const char PUNCTUATION[] = ",;\t|\"'\n\r #:=-.[]()_\\x";
static const char *const NUMBERS[] = {"0",
                                      "1",
                                      "-1",
                                      "3",
                                      "16777216",
                                      "2147483647",
                                      "2147483648",
                                      "4T",
                                      "1e308",
                                      "1e-320",
                                      "1.000",
                                      "1,5",
                                      "9223372036854775807",
                                      "nan",
                                      "2ms",
                                      "9.5GiB",
                                      "99999999999999999999"};

static size_t below(uint64_t *random, size_t bound) {
    return (size_t)wg_random_below(random, (int64_t)bound);
}

static void replace(input *text, size_t at, size_t removed, wg_span added) {
    if (text->size - removed + added.length < MAX_INPUT) {
        memmove(text->bytes + at + added.length, text->bytes + at + removed,
                text->size - at - removed);
        memcpy(text->bytes + at, added.start, added.length);
        text->size += added.length - removed;
        text->bytes[text->size] = '\0';
    }
}

static void edit(input *text, const input *seed, uint64_t *random) {
    enum { BYTE, MARK, DELETION, TRUNCATION, COPY, NUMBER, KINDS = NUMBER + 3 };
    size_t at = below(random, text->size + 1);
    const size_t left = text->size - at;
    const size_t kind = below(random, KINDS);
    if (kind == BYTE) {
        const char byte = (char)below(random, UINT8_MAX + 1);
        replace(text, at, left > 0, (wg_span){&byte, 1});
    } else if (kind == MARK) {
        replace(text, at, 0, (wg_span){&PUNCTUATION[below(random, sizeof PUNCTUATION)], 1});
    } else if (kind == DELETION || kind == TRUNCATION) {
        replace(text, at, kind == TRUNCATION ? left : below(random, left + 1) % DECIMAL,
                wg_span_of(""));
    } else if (kind == COPY) {
        const size_t from = below(random, seed->size);
        const size_t length = below(random, seed->size - from + 1) % LONGEST_COPY;
        replace(text, at, 0, (wg_span){seed->bytes + from, length});
    } else {
        at += strcspn(text->bytes + at, "0123456789");
        replace(text, at, strspn(text->bytes + at, "0123456789"),
                wg_span_of(NUMBERS[below(random, WG_COUNT(NUMBERS))]));
    }
}

/* A parser that refused its seed, or every mutation, would prove little. */
static bool fuzz_parser(const wg_fuzzed_parser *parser, const char *folder, uint64_t random,
                        long runs) {
    char path[2 * WG_TEXT_SIZE];
    snprintf(path, sizeof path, "%s/%s", folder, parser->seed);
    FILE *file = fopen(path, "rb");
    if (!file) {
        perror(path);
        return false;
    }
    input seed = {0};
    seed.size = fread(seed.bytes, 1, MAX_INPUT - 1, file);
    fclose(file);
    printf("%s: ", parser->name);
    fflush(stdout);
    if (!wg_fuzz(parser, (wg_span){seed.bytes, seed.size})) {
        printf("refuses its seed, %s\n", path);
        return false;
    }
    long accepted = 0;
    for (long run = 0; run < runs; run++) {
        input text = seed;
        for (size_t edits = 1 + below(&random, MAX_EDITS); edits > 0; edits--) {
            edit(&text, &seed, &random);
        }
        accepted += wg_fuzz(parser, (wg_span){text.bytes, text.size});
    }
    printf("%ld inputs, %ld accepted\n", runs, accepted);
    return accepted > 0 && accepted < runs;
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fputs("usage: mutate TESTS SEED RUNS\n", stderr);
        return WG_EXIT_USAGE;
    }
    for (size_t i = 0; i < wg_fuzzed_parser_count; i++) {
        const uint64_t random = wg_hash(strtoull(argv[2], NULL, DECIMAL), i);
        if (!fuzz_parser(&wg_fuzzed_parsers[i], argv[1], random, strtol(argv[3], NULL, DECIMAL))) {
            return WG_EXIT_FAILED;
        }
    }
    return WG_EXIT_OK;
}
