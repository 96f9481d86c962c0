/* What a card did when it was put to work. One that did not open has none of these checks. */
#include "bench/doctor/rules.h"
#include "harness/measure/stats.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Shares of a ceiling. The peak is at the highest clock, which a card at its power limit does not
 * hold, so GEMM's are lower. */
typedef struct {
    double warn, fail;
} bounds;

static const bounds OF_PIN_RATE = {0.7, 0.5};
static const bounds OF_PEAK = {0.4, 0.2};
static const double SUSPECT_SPEEDUP = 3;
static const double SAGGING = 0.75;    /* a burn's last rate, over its first */
static const double STRAGGLING = 0.85; /* and over that of the best card of its model */

static const char FAULTY[] = "do not trust this card: undo any overclock, or replace it";

/* Concludes, and returns false, unless there is a time. */
static bool was_timed(const wg_rate *rate, const char *who, wg_check *check) {
    if (!rate->was_run) {
        wg_conclude(check, WG_UNKNOWN, "see the check kernels", "not reached");
    } else if (rate->status == WG_WRONG) {
        wg_conclude(check, WG_FAIL, FAULTY, "%s gave a wrong result: %s", who, rate->why.text);
    } else if (rate->status == WG_FAILED) {
        wg_conclude(check, WG_FAIL, "see the check kernels, and dmesg", "%s failed: %s", who,
                    rate->why.text);
    } else if (rate->status == WG_SKIPPED) {
        wg_conclude(check, WG_UNKNOWN, "free some memory, if that is what it lacks",
                    "%s was skipped: %s", who, rate->why.text);
    }
    return rate->was_run && rate->status == WG_OK;
}

static void judge_rate(const wg_subject *subject, const wg_rate *rate, const char *unit,
                       const char *ceiling, bounds shares, wg_check *check) {
    const double time_us = rate->time_us.median;
    wg_set_value(check, rate->rate, rate->ceiling > 0 ? rate->ceiling : (double)NAN, unit);
    check->value.low = rate->rate * time_us / rate->time_us.high;
    check->value.high = rate->rate * time_us / rate->time_us.low;
    wg_find(check, "%.*f %s", rate->rate < 100, rate->rate, unit);
    if (rate->ceiling <= 0) {
        wg_conclude(check, WG_UNKNOWN, "compare it with the datasheet",
                    "; this card's %s is not known", ceiling);
        return;
    }
    const double share = rate->rate / rate->ceiling;
    wg_find(check, ", %.0f%% of the %s", 100 * share, ceiling);
    if (share < shares.warn && subject->sensed->processes > 0) {
        wg_conclude(check, WG_WARN, "run again with the card to yourself", ", on a shared card");
    } else if (share < shares.warn) {
        wg_conclude(
            check, share < shares.fail ? WG_FAIL : WG_WARN,
            "see the checks clocks, throttle and power; if they pass, the card is shared or faulty",
            ", where %.0f%% or more is expected", 100 * shares.warn);
    }
}

static void judge_bandwidth(const wg_subject *subject, wg_check *check) {
    const wg_exam *exam = subject->exam;
    if (exam->is_usable && was_timed(&exam->copy, "the copy", check)) {
        wg_find(check, "copy: ");
        judge_rate(subject, &exam->copy, "GB/s", "pin rate", OF_PIN_RATE, check);
    }
}

static void judge_gemm(const wg_subject *subject, wg_check *check) {
    const wg_exam *exam = subject->exam;
    if (exam->is_usable && was_timed(&exam->gemm, "the product", check)) {
        wg_find(check, "%s, by %s: ", wg_dtype_name(exam->gemm_type), exam->gemm.variant);
        judge_rate(subject, &exam->gemm, "TFLOP/s", "peak", OF_PEAK, check);
    }
    if (exam->load.wrong_products > 0) {
        wg_conclude(check, WG_FAIL, FAULTY, "; %.0f of %.0f products under load were wrong",
                    exam->load.wrong_products, exam->load.products);
    }
}

static void report_errors(const wg_pattern_errors *errors, wg_check *check) {
    if (errors->words > 0) {
        wg_conclude(check, WG_FAIL, FAULTY,
                    "; %" PRIu64 " words came back wrong, the first at byte %" PRIu64
                    ", in the bits 0x%016" PRIx64,
                    errors->words, errors->first * sizeof(uint64_t), errors->bits);
    }
}

static void judge_memory(const wg_subject *subject, wg_check *check) {
    const wg_memory_test *test = &subject->exam->memory;
    if (!subject->exam->is_usable) {
        return;
    }
    if (test->trouble.text[0]) {
        wg_conclude(check, WG_FAIL, FAULTY, "the test faulted: %s", test->trouble.text);
    } else if (!test->is_complete) {
        wg_conclude(check, WG_UNKNOWN, "see the check kernels", "not finished");
    } else if (test->bytes == 0) {
        wg_conclude(check, WG_UNKNOWN, "see the check processes", "no memory was free to test");
    } else {
        wg_set_value(check, test->bytes / WG_GIB, subject->identity->memory_bytes / WG_GIB, "GiB");
        wg_find(check, "a pattern and its inverse over %.1f GiB", test->bytes / WG_GIB);
    }
    report_errors(&test->errors, check);
}

static void judge_cpu_gpu(const wg_subject *subject, wg_check *check) {
    const wg_cpu_facts *cpu = &subject->facts->cpu;
    const wg_rate *gpu = &subject->exam->product;
    if (!subject->exam->is_usable || !was_timed(gpu, "the GPU's product", check)) {
        return;
    }
    if (!cpu->product.was_run || cpu->product.status != WG_OK) {
        wg_conclude(check, WG_UNKNOWN, "try warpgauge-gemm --device cpu",
                    "the CPU's product was not timed: %s",
                    cpu->probe.end.text[0] ? cpu->probe.end.text : cpu->product.why.text);
        return;
    }
    const wg_estimate slow = cpu->product.time_us;
    const wg_estimate fast = gpu->time_us;
    check->value = wg_quotient(slow, fast);
    check->unit = "x";
    wg_find(check,
            "the GPU is %.1f times as fast at %" PRId64 " x %" PRId64
            " in fp32: %.1f ms against %.0f ms with %s on %d threads",
            check->value.median, cpu->side, cpu->side, fast.median / 1e3, slow.median / 1e3,
            cpu->library[0] ? cpu->library : "plain OpenMP loops (OpenBLAS is not installed)",
            cpu->threads);
    if (cpu->slice_side < cpu->side) {
        wg_find(check, ", scaled up from a slice of %" PRId64 " x %" PRId64, cpu->slice_side,
                cpu->slice_side);
    }
    if (check->value.median >= SUSPECT_SPEEDUP) {
        return;
    }
    if (gpu->ceiling > 0 && gpu->rate >= OF_PEAK.warn * gpu->ceiling) {
        wg_find(check, "; the card is small, and runs at %.0f%% of its peak",
                100 * gpu->rate / gpu->ceiling);
    } else {
        wg_conclude(check, WG_WARN,
                    "see the checks gemm and clocks; a small card can lose to a large CPU",
                    "; under %.0f is suspect", SUSPECT_SPEEDUP);
    }
}

static double best_of_its_model(const wg_subject *subject) {
    const wg_facts *facts = subject->facts;
    double best = 0;
    for (int i = 0; i < WG_MAX_CARDS; i++) {
        if (strcmp(facts->driver.cards[i].name, subject->identity->name) == 0) {
            best = fmax(best, facts->exams[i].burn.last_tflops);
        }
    }
    return best;
}

static void judge_pace(const wg_subject *subject, wg_check *check) {
    const wg_burn *burn = &subject->exam->burn;
    const double best = best_of_its_model(subject);
    wg_set_value(check, burn->last_tflops, burn->first_tflops, "TFLOP/s");
    wg_find(check, "; %.1f TFLOP/s at first and %.1f at the end", burn->first_tflops,
            burn->last_tflops);
    if (!isnan(burn->last_sm_mhz)) {
        wg_find(check, ", at %.0f MHz", burn->last_sm_mhz);
    }
    if (burn->last_tflops < SAGGING * burn->first_tflops) {
        wg_conclude(check, WG_WARN, "see the checks temperature and throttle", ": it sags");
    } else if (burn->last_tflops < STRAGGLING * best) {
        wg_conclude(check, WG_WARN, "it will hold the others back: see its temperature and power",
                    ": a card of its model holds %.1f", best);
    }
}

static void judge_burn(const wg_subject *subject, wg_check *check) {
    const wg_probe *probe = &subject->exam->burn_probe;
    const wg_burn *burn = &subject->exam->burn;
    if (subject->request->burn_s <= 0 || !subject->exam->is_usable) {
        return;
    }
    wg_find(check, "%.0f products and %.1f GiB of patterns checked in %.1f s", burn->products,
            burn->memory.bytes / WG_GIB, burn->seconds);
    if (burn->wrong_products > 0) {
        wg_conclude(check, WG_FAIL, FAULTY, "; %.0f products were wrong", burn->wrong_products);
    }
    report_errors(&burn->memory.errors, check);
    if (wg_was_lost(probe) || burn->has_faulted) {
        wg_conclude(check, WG_FAIL, "look for Xid errors in dmesg, and check the power supply",
                    "; then: %s", burn->has_faulted ? burn->trouble.text : probe->end.text);
    } else if (!burn->is_complete) {
        wg_conclude(check, WG_WARN, "run it again", "; it did not last its %g s%s%s",
                    subject->request->burn_s, burn->trouble.text[0] ? ": " : "",
                    burn->trouble.text);
    } else {
        judge_pace(subject, check);
    }
}

const wg_rule wg_work_rules[] = {{"bandwidth", judge_bandwidth}, {"gemm", judge_gemm},
                                 {"memory-test", judge_memory},  {"cpu-gpu", judge_cpu_gpu},
                                 {"burn", judge_burn},           {NULL, NULL}};
