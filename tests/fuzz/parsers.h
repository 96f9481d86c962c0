/* Every parser of ours, as a function of any bytes that aborts if one of its promises is broken. */
#ifndef WG_FUZZ_PARSERS_H
#define WG_FUZZ_PARSERS_H

#include "harness/base/words.h"

/* The parsers read this file, in the current folder, so it holds the input after a crash. */
#define WG_FUZZ_INPUT "input"

typedef struct {
    const char *name;
    const char *seed;    /* a file that it accepts, under tests/ */
    bool (*parse)(void); /* whether it accepts the input */
} wg_fuzzed_parser;

extern const wg_fuzzed_parser wg_fuzzed_parsers[];
extern const size_t wg_fuzzed_parser_count;

bool wg_fuzz(const wg_fuzzed_parser *parser, wg_span input);

/* libFuzzer's entry point: every parser on one input. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
