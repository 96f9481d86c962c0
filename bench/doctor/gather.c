/* In four rounds, the probes of each side by side: questions, while the cards are still at rest;
 * each card's exam; the CPU's product, with the host to itself; and the burn. */
#include "bench/doctor/gather.h"

#include "bench/doctor/ask.h"
#include "bench/doctor/probes.h"
#include "bench/doctor/work.h"
#include "kernels/gemm/gemm.h"
#include "kernels/memory/memory.h"

#include <inttypes.h>
#include <math.h>
#include <omp.h>
#include <stdlib.h>
#include <sys/mman.h>

#define GIB (1024.0 * 1024 * 1024)
#define COPY "--pattern copy --bytes 512M"
#define GEMM "--m 4096 --n 4096 --k 4096"
#define LOAD "--m 4096 --n 4096 --k 16384"

enum { PRODUCT_SIDE = 5000, SAMPLES = 10, FIRST_WITH_BF16 = 80 };
enum { DRIVER, NVML, CUBLASLT, CUDNN };

/* Of the free memory, what a test may take: alone on the card, and beside others who may want more.
 */
static const double OWN_SHARE = 0.97;
static const double GUEST_SHARE = 0.25;

typedef struct {
    const wg_consultation *request;
    const wg_regimen *regimen;
    wg_facts *facts;
    size_t cards_at_once;
} visit;

const wg_regimen *wg_regimen_for(unsigned suite) {
    static const wg_regimen quick = {COPY,
                                     GEMM,
                                     LOAD,
                                     PRODUCT_SIDE,
                                     .memory_bytes = 4 * GIB,
                                     .load_s = 0.1,
                                     .cpu_product_s = 0.02,
                                     .uploads = 16};
    static const wg_regimen standard = {COPY,
                                        GEMM,
                                        LOAD,
                                        PRODUCT_SIDE,
                                        .memory_bytes = HUGE_VAL,
                                        .load_s = 0.4,
                                        .cpu_product_s = 0.1,
                                        .uploads = 64};
    static const wg_regimen full = {COPY,
                                    GEMM,
                                    LOAD,
                                    PRODUCT_SIDE,
                                    .memory_bytes = HUGE_VAL,
                                    .load_s = 3,
                                    .cpu_product_s = 1,
                                    .uploads = 256};
    if (suite == WG_QUICK) {
        return &quick;
    }
    return suite == WG_FULL ? &full : &standard;
}

static void ask(const void *context, int whom) {
    wg_facts *facts = ((const visit *)context)->facts;
    switch (whom) {
    case DRIVER:
        wg_ask_driver(&facts->driver);
        break;
    case NVML:
        wg_ask_nvml(&facts->nvml);
        break;
    case CUBLASLT:
        wg_ask_cublaslt(&facts->cublaslt);
        break;
    default:
        wg_ask_cudnn(&facts->cudnn);
    }
}

/* ---- One card ---- */

typedef struct {
    const visit *visit;
    int index;
    wg_exam *exam;
    wg_backend *backend;
    wg_nvml nvml;
} patient;

static bool admit(const visit *occasion, int index, patient *card) {
    wg_facts *facts = occasion->facts;
    *card = (patient){.visit = occasion, .index = index, .exam = &facts->exams[index]};
    const int threads = omp_get_max_threads() / (int)occasion->cards_at_once;
    omp_set_num_threads(threads > 1 ? threads : 1);
    if (wg_was_lost(&facts->nvml.probe)) {
        wg_nvml_disable();
    }
    wg_begin_step("the start of CUDA on the card");
    wg_cuda_state state = wg_read_cuda_state(index);
    card->backend = wg_card_open(&state);
    if (!card->backend) {
        card->exam->error = state.error;
        wg_refuse(&card->exam->why, "%s", state.error_text ? state.error_text : "");
        return false;
    }
    const wg_identity *identity = &facts->driver.cards[index];
    card->nvml = wg_nvml_open(identity->uuid, identity->bus_address);
    card->nvml.fatal_error = &card->exam->nvml_error;
    wg_nvml_check(&card->nvml, card->nvml.error);
    return true;
}

static double testable_bytes(const patient *card, double most) {
    const wg_facts *facts = card->visit->facts;
    const wg_sensed *sensed = wg_sensed_for(facts, &facts->driver.cards[card->index]);
    const bool is_shared = facts->driver.cards[card->index].is_integrated ||
                           (sensed && (sensed->processes > 0 || sensed->has_display > 0));
    return fmin(most,
                (is_shared ? GUEST_SHARE : OWN_SHARE) * (double)wg_arena_available(card->backend));
}

static wg_dtype fastest_type(const patient *card) {
    return card->backend->device.capability >= FIRST_WITH_BF16 ? WG_BF16 : WG_FP32;
}

static wg_workload gemm_workload(const patient *card, const char *shape, wg_dtype type,
                                 char flags[WG_TEXT_SIZE]) {
    snprintf(flags, WG_TEXT_SIZE, "%s --dtype %s", shape, wg_dtype_name(type));
    return (wg_workload){&wg_gemm_family, &wg_gemm_auto, flags, card->visit->request->seed};
}

static void keep_for_record(void *context, const char *key, const char *value) {
    wg_exam *exam = context;
    if (exam->record_count < WG_MAX_RECORD) {
        snprintf(exam->record[exam->record_count].key, WG_NAME_SIZE, "%s", key);
        snprintf(exam->record[exam->record_count++].value, WG_TEXT_SIZE, "%s", value);
    }
}

/* An idle link drops to a lower generation, so it is read between copies. */
static void load_link(const patient *card) {
    wg_backend *backend = card->backend;
    wg_exam *exam = card->exam;
    const wg_mark mark = backend->arena.top;
    const int uploads = card->visit->regimen->uploads;
    wg_begin_step("the copies to the card");
    void *target = wg_arena_take(backend, WG_STAGING_BYTES);
    for (int pass = 0; target && pass < 2; pass++) {
        const double start_us = wg_now_us();
        for (int i = 0; i < uploads; i++) {
            backend->ops->upload(backend, target, WG_STAGING_BYTES);
        }
        const double gbps = (double)uploads * WG_STAGING_BYTES / (wg_now_us() - start_us) / 1e3;
        const wg_link link = wg_read_link(&card->nvml);
        exam->upload_gbps = backend->broken ? (double)NAN : fmax(exam->upload_gbps, gbps);
        exam->link = (wg_link){fmax(exam->link.generation, link.generation),
                               fmax(exam->link.width, link.width)};
    }
    backend->arena.top = mark;
}

static void keep_faster(wg_rate *kept, const wg_rate *other) {
    const bool can_be_replaced =
        kept->status == WG_SKIPPED || (kept->status == WG_OK && other->rate > kept->rate);
    if (other->was_run && other->status == WG_OK && can_be_replaced) {
        *kept = *other;
    }
}

/* The vendor's turn comes last, so that a fault in its library costs nothing else. */
static void measure_products(const patient *card) {
    const wg_regimen *regimen = card->visit->regimen;
    const wg_library_facts *library = &card->visit->facts->cublaslt;
    wg_exam *exam = card->exam;
    char cube[WG_NAME_SIZE];
    char flags[2][WG_TEXT_SIZE];
    const int64_t side = regimen->product_side;
    snprintf(cube, sizeof cube, "--m %" PRId64 " --n %" PRId64 " --k %" PRId64, side, side, side);
    wg_workload gemm = gemm_workload(card, regimen->gemm, exam->gemm_type, flags[0]);
    wg_workload product = gemm_workload(card, cube, WG_FP32, flags[1]);
    exam->gemm = wg_measure_rate(card->backend, &gemm, SAMPLES);
    exam->product = wg_measure_rate(card->backend, &product, SAMPLES);
    if (library->probe.fate == WG_DONE && library->version > 0) {
        gemm.variant = product.variant = &wg_gemm_cublaslt;
        exam->vendor_gemm = wg_measure_rate(card->backend, &gemm, SAMPLES);
        keep_faster(&exam->gemm, &exam->vendor_gemm);
        const wg_rate vendor_product = wg_measure_rate(card->backend, &product, SAMPLES);
        keep_faster(&exam->product, &vendor_product);
    }
}

static void examine(const void *context, int index) {
    patient card;
    if (!admit(context, index, &card)) {
        return;
    }
    const wg_regimen *regimen = card.visit->regimen;
    const uint64_t seed = card.visit->request->seed;
    wg_exam *exam = card.exam;
    wg_backend_facts(card.backend, keep_for_record, exam);
    exam->is_usable = true;
    exam->gemm_type = fastest_type(&card);
    load_link(&card);
    wg_test_memory(card.backend, testable_bytes(&card, regimen->memory_bytes), seed, &exam->memory);
    const wg_workload copy = {&wg_memory_family, &wg_memory_auto, regimen->copy, seed};
    exam->copy = wg_measure_rate(card.backend, &copy, SAMPLES);
    measure_products(&card);
    char flags[WG_TEXT_SIZE];
    const wg_workload load = gemm_workload(&card, regimen->load, exam->gemm_type, flags);
    wg_run_burn(card.backend, &card.nvml, &load, regimen->load_s, 0, &exam->load);
    if (card.backend->broken) {
        exam->why = card.backend->fault;
    }
}

static void burn(const void *context, int index) {
    patient card;
    if (!admit(context, index, &card)) {
        card.exam->burn.has_faulted = true;
        wg_refuse(&card.exam->burn.trouble, "the card did not open again");
        return;
    }
    char flags[WG_TEXT_SIZE];
    const wg_regimen *regimen = card.visit->regimen;
    const wg_workload load = gemm_workload(&card, regimen->load, fastest_type(&card), flags);
    wg_run_burn(card.backend, &card.nvml, &load, card.visit->request->burn_s,
                testable_bytes(&card, regimen->memory_bytes), &card.exam->burn);
}

/* ---- The rounds ---- */

static void multiply_on_cpu(const void *context, int index) {
    const visit *occasion = context;
    (void)index;
    wg_time_on_cpu(occasion->regimen->product_side, occasion->regimen->cpu_product_s,
                   occasion->request->seed, &occasion->facts->cpu);
}

static void run_round(visit *occasion, const wg_mission *missions, size_t count) {
    occasion->cards_at_once = count;
    wg_run_probes(missions, count, occasion, occasion->request->patience_s);
}

static void examine_cards(visit *occasion) {
    wg_facts *facts = occasion->facts;
    const int wanted = occasion->request->device;
    wg_mission missions[WG_MAX_CARDS];
    size_t count = 0;
    const bool can_run = facts->runtime_version > 0 && facts->driver.probe.fate == WG_DONE;
    for (int i = 0; can_run && i < wg_listed(facts->driver.count); i++) {
        if (wanted == WG_EVERY_CARD || wanted == i) {
            missions[count++] = (wg_mission){examine, i, &facts->exams[i].probe};
        }
    }
    run_round(occasion, missions, count);
}

static void burn_cards(visit *occasion) {
    wg_exam *exams = occasion->facts->exams;
    wg_mission missions[WG_MAX_CARDS];
    size_t count = 0;
    for (int i = 0; i < WG_MAX_CARDS; i++) {
        if (exams[i].is_usable && exams[i].probe.fate == WG_DONE) {
            missions[count++] = (wg_mission){burn, i, &exams[i].burn_probe};
        }
    }
    run_round(occasion, missions, count);
}

static void read_surroundings(wg_facts *facts) {
    const wg_cuda_state state = wg_read_cuda_state(0);
    facts->runtime_version = wg_runtime_version();
    facts->device_nodes = state.device_nodes;
    facts->limits_devices = state.visible_devices != NULL;
    if (state.visible_devices) {
        snprintf(facts->visible_devices, sizeof facts->visible_devices, "%s",
                 state.visible_devices);
        facts->devices_named = *state.visible_devices != '\0';
        for (const char *at = state.visible_devices; *at; at++) {
            facts->devices_named += *at == ',' && at[1] != '\0';
        }
    }
}

wg_facts *wg_gather_facts(const wg_consultation *request, const wg_regimen *regimen) {
    wg_facts *facts =
        mmap(NULL, sizeof *facts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (facts == MAP_FAILED) {
        return NULL;
    }
    wg_blank_facts(facts);
    read_surroundings(facts);
    visit occasion = {request, regimen, facts, 0};
    const wg_mission questions[] = {{ask, DRIVER, &facts->driver.probe},
                                    {ask, NVML, &facts->nvml.probe},
                                    {ask, CUBLASLT, &facts->cublaslt.probe},
                                    {ask, CUDNN, &facts->cudnn.probe}};
    run_round(&occasion, questions, WG_COUNT(questions));
    examine_cards(&occasion);
    if (wg_first_usable(facts)) {
        run_round(&occasion, &(wg_mission){multiply_on_cpu, 0, &facts->cpu.probe}, 1);
    }
    if (request->burn_s > 0) {
        burn_cards(&occasion);
    }
    return facts;
}

void wg_free_facts(wg_facts *facts) {
    munmap(facts, sizeof *facts);
}
