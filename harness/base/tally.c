#include "harness/base/tally.h"

#include "harness/base/array.h"
#include "harness/base/hash.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_SLOTS = 16 };

static size_t *find_slot(const wg_tally *tally, const char *key) {
    for (uint64_t hash = wg_hash(wg_hash_text(0, key), 0);; hash++) {
        size_t *slot = &tally->slots[hash & (tally->slot_count - 1)];
        if (*slot == 0 || strcmp(tally->items[*slot - 1].key, key) == 0) {
            return slot;
        }
    }
}

static bool make_room(wg_tally *tally) {
    if (!WG_RESERVE(tally, tally->count + 1)) {
        return false;
    }
    if (2 * tally->count < tally->slot_count) {
        return true;
    }
    size_t slot_count = tally->slot_count > 0 ? 2 * tally->slot_count : FIRST_SLOTS;
    size_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots) {
        return false;
    }
    free(tally->slots);
    tally->slots = slots;
    tally->slot_count = slot_count;
    for (size_t i = 0; i < tally->count; i++) {
        *find_slot(tally, tally->items[i].key) = i + 1;
    }
    return true;
}

const wg_tally_entry *wg_tally_add(wg_tally *tally, const char *key, size_t line, size_t amount) {
    if (!make_room(tally)) {
        return NULL;
    }
    size_t *slot = find_slot(tally, key);
    if (*slot == 0) {
        char *copy = strdup(key);
        if (!copy) {
            return NULL;
        }
        tally->items[tally->count++] = (wg_tally_entry){.key = copy, .first_line = line};
        *slot = tally->count;
    }
    tally->items[*slot - 1].total += amount;
    return &tally->items[*slot - 1];
}

void wg_tally_free(wg_tally *tally) {
    for (size_t i = 0; i < tally->count; i++) {
        free(tally->items[i].key);
    }
    free(tally->items);
    free(tally->slots);
    *tally = (wg_tally){0};
}
