/* Activation checkpointing cuts a network of n layers into about sqrt(n) segments. */
#include "bench/network/network.h"

#include <math.h>

static double elements_of(const wg_layer *layer) {
    return (double)wg_rows_of(layer->out) * (double)layer->out.c;
}

/* What layers from `cut` on read of those before it. */
static double crossing(const wg_network *network, int cut) {
    double elements = 0;
    for (int i = 0; i < cut; i++) {
        elements += network->layers[i].last_reader >= cut ? elements_of(&network->layers[i]) : 0;
    }
    return elements;
}

/* A segment has about its share of the elements, and begins where the least must be kept. */
int wg_segment_start(const wg_network *network, int end) {
    double share = 0;
    for (int i = 0; i < network->count; i++) {
        share += elements_of(&network->layers[i]);
    }
    share /= sqrt(network->count);
    int best = 0;
    double least = HUGE_VAL;
    double held = 0;
    for (int cut = end - 1; cut > 1 && (best == 0 || held < 1.5 * share); cut--) {
        held += elements_of(&network->layers[cut]);
        const double saved = held >= share / 2 ? crossing(network, cut) : HUGE_VAL;
        if (saved < least) {
            least = saved;
            best = cut;
        }
    }
    return best;
}
