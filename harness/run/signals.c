#include "harness/run/signals.h"

#include "harness/base/clock.h"
#include "warpgauge.h"

#include <signal.h>
#include <stdatomic.h>

/* `make` and `timeout` deliver one request twice, so only a later one means "now". */
enum { GRACE_S = 2 };

static void on_stop_signal(int number);

static const struct {
    int number;
    void (*handler)(int);
} dispositions[] = {{SIGINT, on_stop_signal}, {SIGTERM, on_stop_signal}, {SIGHUP, on_stop_signal},
                    {SIGPIPE, SIG_IGN},       {SIGXFSZ, SIG_IGN},        {SIGCHLD, SIG_DFL}};

static struct sigaction saved[WG_COUNT(dispositions)];
static atomic_int stop_signal;
static atomic_long asked_at_s;

static void set_handler(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

static void die_from_signal(int number) {
    set_handler(number, SIG_DFL);
    raise(number);
}

static void on_stop_signal(int number) {
    long now_s = (long)wg_now_s();
    if (!stop_signal) {
        stop_signal = number;
        asked_at_s = now_s;
    } else if (now_s - asked_at_s >= GRACE_S) {
        die_from_signal(number);
    }
}

void wg_catch_signals(void) {
    stop_signal = 0;
    for (size_t i = 0; i < WG_COUNT(dispositions); i++) {
        sigaction(dispositions[i].number, NULL, &saved[i]);
        bool under_nohup = dispositions[i].number == SIGHUP && saved[i].sa_handler == SIG_IGN;
        if (!under_nohup) {
            set_handler(dispositions[i].number, dispositions[i].handler);
        }
    }
}

int wg_stop_signal(void) {
    return stop_signal;
}

void wg_release_signals(void) {
    for (size_t i = 0; i < WG_COUNT(dispositions); i++) {
        sigaction(dispositions[i].number, &saved[i], NULL);
    }
    if (stop_signal) {
        die_from_signal(stop_signal);
    }
}

void wg_ignore_stop_signals(void) {
    for (size_t i = 0; i < WG_COUNT(dispositions); i++) {
        if (dispositions[i].handler == on_stop_signal) {
            set_handler(dispositions[i].number, SIG_IGN);
        }
    }
}
