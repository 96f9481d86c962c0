/* The memory test and the burn. */
#include "bench/doctor/measurements.h"
#include "bench/doctor/probes.h"
#include "bench/doctor/query.h"
#include "harness/measure/candidate.h"
#include "harness/plan/cases.h"

#include <math.h>

enum {
    BLOCKS_PER_CHUNK = 4,
    MIN_BLOCK_BYTES = 1 << 20,
    MAX_BLOCKS = WG_ARENA_CHUNKS,
    GEMMS_PER_ROUND = 16
};

static const wg_sample_budget BUDGET = {.max_elements = 20000, .cheap_work = 1e8, .max_work = 1e9};
static const wg_bad_values NO_BAD_VALUES = {.mask = 0, .low = 1, .high = 0};
static const double END_SHARE = 0.1; /* of a burn, over which its first and last rates are taken */

/* ---- Memory ---- */

typedef struct {
    wg_pattern items[MAX_BLOCKS];
    size_t count;
} pattern_blocks;

/* A size that leaves no part of the arena's chunks untested. */
static size_t block_bytes(const wg_backend *backend) {
    const size_t pages = backend->arena.growth / BLOCKS_PER_CHUNK / WG_ARENA_ALIGNMENT;
    return pages > 0 ? pages * WG_ARENA_ALIGNMENT : MIN_BLOCK_BYTES;
}

/* Takes what it can of `bytes`. */
static void write_patterns(wg_backend *backend, double bytes, uint64_t seed,
                           pattern_blocks *patterns) {
    for (patterns->count = 0; patterns->count < MAX_BLOCKS && !backend->broken; patterns->count++) {
        wg_begin_step("the writing of patterns");
        const int64_t words =
            (int64_t)(fmin(bytes, (double)block_bytes(backend)) / sizeof(uint64_t));
        void *memory = wg_arena_allocate(backend, (size_t)words * sizeof(uint64_t));
        if (!memory) {
            return;
        }
        patterns->items[patterns->count] =
            (wg_pattern){memory, words, .key = wg_hash(seed, patterns->count)};
        backend->ops->write_pattern(backend, patterns->items[patterns->count]);
        bytes -= (double)words * sizeof(uint64_t);
    }
}

/* Leaves the block holding the inverse of what it held. */
static void check_and_invert(wg_backend *backend, pattern_blocks *patterns, size_t index,
                             wg_memory_test *test) {
    wg_pattern *block = &patterns->items[index];
    wg_begin_step("the checking of patterns");
    const wg_pattern_errors errors = backend->ops->check_pattern(backend, *block);
    if (backend->broken) {
        return;
    }
    if (errors.words > 0 && test->errors.words == 0) {
        test->errors.first = index * (block_bytes(backend) / sizeof(uint64_t)) + errors.first;
    }
    test->errors.words += errors.words;
    test->errors.bits |= errors.bits;
    test->bytes += (double)block->count * sizeof(uint64_t);
    block->is_inverted = !block->is_inverted;
    backend->ops->write_pattern(backend, *block);
}

void wg_test_memory(wg_backend *backend, double bytes, uint64_t seed, wg_memory_test *test) {
    if (backend->broken) {
        return;
    }
    const wg_arena_mark mark = backend->arena.top;
    pattern_blocks patterns;
    write_patterns(backend, bytes, seed, &patterns);
    for (size_t i = 0; i < 2 * patterns.count; i++) {
        check_and_invert(backend, &patterns, i % patterns.count, test);
    }
    backend->ops->wait(backend);
    backend->arena.top = mark;
    test->bytes /= 2;
    test->is_complete = true;
    if (backend->broken) {
        test->fault = backend->fault;
    }
}

/* ---- The burn ---- */

typedef struct {
    wg_operand_sets operands;
    wg_candidate *candidate;
    uint64_t checksum; /* of a right result */
    pattern_blocks patterns;
    size_t rounds;
} burn_state;

static int output_of(const wg_operand_sets *operands) {
    int operand = 0;
    while (operand + 1 < WG_MAX_OPERANDS && operands->work.operands[operand].role != WG_OUTPUT) {
        operand++;
    }
    return operand;
}

static uint64_t checksum_of(const wg_operand_sets *operands, int set) {
    const wg_array result = wg_operand_array(operands, output_of(operands), set);
    return operands->backend->ops->scan(operands->backend, result, NO_BAD_VALUES).checksum;
}

/* Each launch of a round has an operand set of its own, so that none hides another's result. */
static wg_status prepare_burn(burn_state *self, wg_backend *backend,
                              const wg_doctor_case *test_case, wg_reason *why) {
    wg_operand_sets *operands = &self->operands;
    wg_case point;
    wg_config configs[WG_MAX_CONFIGS];
    const wg_job job = {&point, test_case->variant, .tune = 1};
    if (!wg_parse_case(test_case->family, test_case->flags, &point, why) ||
        !wg_operands_open(operands, backend, test_case->family, &point, why) ||
        !wg_variant_fits(test_case->variant, &backend->device, why) ||
        wg_list_configs(operands, &job, configs, why) == 0 ||
        !wg_operands_allocate(operands, GEMMS_PER_ROUND, why) ||
        !wg_operands_load(operands, &(wg_operand_options){WG_RANDOM, 1, test_case->seed, BUDGET},
                          why)) {
        return WG_SKIPPED;
    }
    wg_status status =
        wg_candidate_create(operands, test_case->variant, configs, &self->candidate, why);
    if (status == WG_OK) {
        status = wg_candidate_capture(self->candidate,
                                      (wg_sample_schedule){.timed = operands->sets}, why);
    }
    if (status == WG_OK) {
        status = wg_candidate_verify(self->candidate, &(wg_verify_totals){0}, why);
    }
    if (status == WG_OK) {
        self->checksum = checksum_of(operands, 0);
    }
    return status;
}

static void record_readings(wg_burn *burn, wg_sensor_readings now) {
    wg_sensor_readings *highest = &burn->highest;
    highest->pstate = fmin(highest->pstate, now.pstate); /* P0 is the fastest */
    highest->sm_mhz = fmax(highest->sm_mhz, now.sm_mhz);
    highest->memory_mhz = fmax(highest->memory_mhz, now.memory_mhz);
    highest->celsius = fmax(highest->celsius, now.celsius);
    highest->watts = fmax(highest->watts, now.watts);
    highest->throttle = wg_merge_throttle(highest->throttle, now.throttle);
    burn->last_sm_mhz = now.sm_mhz;
}

/* Returns the GPU's time for the round's GEMMs, or NaN if the burn cannot go on. */
static double run_round(burn_state *self, const wg_nvml *nvml, wg_burn *burn) {
    const wg_operand_sets *operands = &self->operands;
    wg_backend *backend = operands->backend;
    const int output = output_of(operands);
    wg_begin_step("the GEMMs under load");
    for (int set = 0; set < operands->sets; set++) {
        wg_poison(backend, &operands->expected[output], wg_operand_array(operands, output, set));
    }
    if (!backend->ops->start_burst(backend, &self->candidate->burst, &burn->fault)) {
        return (double)NAN;
    }
    record_readings(burn, wg_read_sensors(nvml));
    const double time_us = backend->ops->finish_burst(backend).time_us;
    for (int set = 0; set < operands->sets; set++) {
        const bool is_right = checksum_of(operands, set) == self->checksum;
        burn->gemms += !backend->broken;
        burn->wrong_gemms += !is_right && !backend->broken;
    }
    if (self->patterns.count > 0) {
        check_and_invert(backend, &self->patterns, self->rounds++ % self->patterns.count,
                         &burn->memory);
    }
    return backend->broken ? (double)NAN : time_us;
}

static void run_rounds(burn_state *self, const wg_nvml *nvml, double seconds, wg_burn *burn) {
    const double flops = self->operands.work.flops * self->operands.sets;
    struct {
        double flops, time_us;
    } first = {0}, last = {0};
    const double start_us = wg_now_us();
    while (burn->seconds < seconds) {
        const bool is_early = burn->seconds <= END_SHARE * seconds;
        const double time_us = run_round(self, nvml, burn);
        if (isnan(time_us)) {
            return;
        }
        burn->seconds = (wg_now_us() - start_us) / 1e6;
        if (is_early) {
            first.flops += flops;
            first.time_us += time_us;
            burn->first_tflops = first.flops / first.time_us / 1e6;
        }
        if (burn->seconds >= (1 - END_SHARE) * seconds) {
            last.flops += flops;
            last.time_us += time_us;
            burn->last_tflops = last.flops / last.time_us / 1e6;
        }
    }
    burn->is_complete = true;
}

void wg_run_burn(wg_backend *backend, const wg_nvml *nvml, const wg_doctor_case *test_case,
                 double seconds, double pattern_bytes, wg_burn *burn) {
    if (backend->broken) {
        return;
    }
    const wg_arena_mark mark = backend->arena.top;
    burn_state self = {0};
    wg_reason why = {""};
    wg_begin_step("the first GEMM under load");
    const wg_status status = prepare_burn(&self, backend, test_case, &why);
    if (status == WG_OK) {
        write_patterns(backend, pattern_bytes, test_case->seed, &self.patterns);
        run_rounds(&self, nvml, seconds, burn);
    } else {
        burn->fault = why;
        burn->gemms = burn->wrong_gemms = status == WG_WRONG;
    }
    if (backend->broken) {
        burn->fault = backend->fault;
    }
    burn->has_faulted =
        backend->broken || status == WG_FAILED || (status == WG_OK && !burn->is_complete);
    wg_candidate_destroy(self.candidate);
    wg_operands_close(&self.operands);
    backend->arena.top = mark;
}
