/* Decides whether tests that need a GPU run, are skipped, or fail. */
#include "harness/device/backend.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROBE_SECONDS = 120 };

typedef struct {
    wg_open_status open_status;
    wg_reason why;
} probe_result;

static probe_result gpu;

static bool is_on(const char *variable) {
    const char *value = getenv(variable);
    return value != NULL && value[0] != '\0' && strcmp(value, "0") != 0;
}

static _Noreturn void open_and_report(int channel) {
    probe_result found = {0};
    wg_backend *backend = NULL;
    alarm(PROBE_SECONDS);
    found.open_status = wg_backend_open(0, &backend, &found.why);
    bool sent = write(channel, &found, sizeof found) == (ssize_t)sizeof found;
    _exit(sent ? EXIT_SUCCESS : EXIT_FAILURE);
}

/* Check forks for each test, which a process that has started CUDA must not do: a child looks. */
static probe_result probe(void) {
    const probe_result no_answer = {WG_BROKEN_CARD,
                                    {"the process that opens the GPU gave no answer"}};
    int channel[2];
    if (pipe(channel) != 0)
        return no_answer;
    pid_t child = fork();
    if (child == 0)
        open_and_report(channel[1]);
    close(channel[1]);
    probe_result found;
    bool answered = read(channel[0], &found, sizeof found) == (ssize_t)sizeof found;
    close(channel[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return answered ? found : no_answer;
}

START_TEST(a_gpu_is_usable) {
    ck_abort_msg("%s: %s",
                 gpu.open_status == WG_BROKEN_CARD ? "the GPU is broken" : "a GPU is required",
                 gpu.why.text);
}
END_TEST

static void add_failure(Suite *suite) {
    TCase *failure = tcase_create("gpu-probe");
    tcase_add_test(failure, a_gpu_is_usable);
    suite_add_tcase(suite, failure);
}

void wg_add_gpu_tests(Suite *suite, TCase *tests) {
    static bool probed;
    /* `make sanitize` has looked already, and its tools should see a single process. */
    if (!probed && !is_on("WG_ASSUME_GPU")) {
        probed = true;
        gpu = probe();
        if (gpu.open_status == WG_BROKEN_CARD ||
            (gpu.open_status == WG_NO_CARD && is_on("REQUIRE_GPU")))
            add_failure(suite);
    }
    if (gpu.open_status != WG_OPENED) {
        wg_skip_tests(tests, gpu.why.text);
        return;
    }
    if (probed)
        wg_count_untagged(tests);
    suite_add_tcase(suite, tests);
}
