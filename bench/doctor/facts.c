#include "bench/doctor/facts.h"

#include <math.h>
#include <string.h>

#define UNKNOWN ((double)NAN)

static const wg_sensor_readings NO_VITALS = {UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN, -1};
static const wg_link NO_LINK = {UNKNOWN, UNKNOWN};
static const wg_identity NOBODY = {.bus_address = -1, .memory_bytes = UNKNOWN};

wg_sensed wg_blank_sensed(void) {
    wg_sensed card = {.identity = NOBODY, .vitals = NO_VITALS, .best_link = NO_LINK};
    card.most_sm_mhz = card.most_memory_mhz = card.slowdown_celsius = UNKNOWN;
    card.limit_watts = card.default_watts = card.card_generation = UNKNOWN;
    card.has_ecc = card.corrected = card.uncorrected = card.uncorrected_ever = UNKNOWN;
    card.remapped_rows = card.remap_pending = card.remap_failed = UNKNOWN;
    card.retirement_pending = card.slot_width = UNKNOWN;
    card.has_mig = card.is_persistent = card.has_display = card.compute_mode = UNKNOWN;
    card.numa_node = card.processes = card.used_bytes = UNKNOWN;
    card.nvlinks = card.nvlinks_up = card.fabric = card.fabric_error = UNKNOWN;
    return card;
}

wg_burn wg_blank_burn(void) {
    return (wg_burn){.first_tflops = UNKNOWN,
                     .last_tflops = UNKNOWN,
                     .highest = NO_VITALS,
                     .last_sm_mhz = UNKNOWN};
}

void wg_blank_facts(wg_facts *facts) {
    memset(facts, 0, sizeof *facts);
    for (int i = 0; i < WG_MAX_CARDS; i++) {
        wg_exam *exam = &facts->exams[i];
        facts->driver.cards[i] = NOBODY;
        facts->nvml.cards[i] = wg_blank_sensed();
        exam->link = NO_LINK;
        exam->upload_gbps = UNKNOWN;
        exam->load = exam->burn = wg_blank_burn();
    }
}

const wg_sensed *wg_sensed_for(const wg_facts *facts, const wg_identity *card) {
    const wg_sensed *at_its_address = NULL; /* a MIG slice has a UUID of its own */
    for (int i = 0; i < wg_listed(facts->nvml.count); i++) {
        const wg_sensed *sensed = &facts->nvml.cards[i];
        if (card->uuid[0] && strcmp(sensed->identity.uuid, card->uuid) == 0) {
            return sensed;
        }
        if (card->bus_address >= 0 && sensed->identity.bus_address == card->bus_address) {
            at_its_address = sensed;
        }
    }
    return at_its_address;
}

const wg_exam *wg_first_usable(const wg_facts *facts) {
    for (int i = 0; i < WG_MAX_CARDS; i++) {
        if (facts->exams[i].is_usable) {
            return &facts->exams[i];
        }
    }
    return NULL;
}
