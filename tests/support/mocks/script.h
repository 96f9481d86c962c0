/* What the mock libraries are told to do. The variable WG_MOCK holds words such as "cards=2",
 * "cuInit=802", "nvmlInit_v2=hang" and "cuDeviceGetName=crash". */
#ifndef WG_MOCK_SCRIPT_H
#define WG_MOCK_SCRIPT_H

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { WG_MOCK_FIRST_BUS = 0x18 };

/* What follows "NAME=", or NULL. */
static inline const char *wg_mock_word(const char *name) {
    const char *script = getenv("WG_MOCK");
    const size_t length = strlen(name);
    for (const char *at = script; at && (at = strstr(at, name)); at++) {
        if ((at == script || at[-1] == ' ') && at[length] == '=') {
            return at + length + 1;
        }
    }
    return NULL;
}

static inline int wg_mock_number(const char *name, int otherwise) {
    const char *word = wg_mock_word(name);
    return word ? (int)strtol(word, NULL, 0) : otherwise;
}

/* The error that a function is to return, unless it is to hang or crash. */
static inline int wg_mock_outcome(const char *function) {
    const char *word = wg_mock_word(function);
    while (word && strncmp(word, "hang", strlen("hang")) == 0) {
        pause();
    }
    if (word && strncmp(word, "crash", strlen("crash")) == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    return wg_mock_number(function, 0);
}

/* Declares a library's function, and opens its definition. */
#define WG_MOCK(function, ...)                                                                     \
    int function(__VA_ARGS__);                                                                     \
    int function(__VA_ARGS__)

#endif
