#include "harness/base/tally.h"

#include "harness/base/grow.h"
#include "harness/base/hash.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_SLOTS = 16 };

static size_t *find_slot(const wg_tally *tally, const char *key) {
    uint64_t hash = 0;
    for (const char *c = key; *c; c++) {
        hash = wg_hash(hash, (unsigned char)*c);
    }
    for (;; hash++) {
        size_t *slot = &tally->slots[hash & (tally->slot_count - 1)];
        if (*slot == 0 || strcmp(tally->entries[*slot - 1].key, key) == 0) {
            return slot;
        }
    }
}

static bool make_room(wg_tally *tally) {
    wg_tally_entry *entries =
        wg_grow(tally->entries, &tally->capacity, tally->count + 1, sizeof *entries);
    if (!entries) {
        return false;
    }
    tally->entries = entries;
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
        *find_slot(tally, entries[i].key) = i + 1;
    }
    return true;
}

bool wg_tally_add(wg_tally *tally, const char *key, size_t line, size_t amount) {
    if (!make_room(tally)) {
        return false;
    }
    size_t *slot = find_slot(tally, key);
    if (*slot == 0) {
        char *copy = strdup(key);
        if (!copy) {
            return false;
        }
        tally->entries[tally->count++] = (wg_tally_entry){.key = copy, .first_line = line};
        *slot = tally->count;
    }
    tally->entries[*slot - 1].total += amount;
    return true;
}

void wg_tally_free(wg_tally *tally) {
    for (size_t i = 0; i < tally->count; i++) {
        free(tally->entries[i].key);
    }
    free(tally->entries);
    free(tally->slots);
    *tally = (wg_tally){0};
}
