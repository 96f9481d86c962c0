/* Telemetry through NVML, which is opened at run time and may be missing. */
#ifndef WG_TELEMETRY_H
#define WG_TELEMETRY_H

#include "harness/device/backend.h"

/* Values of nvmlReturn_t, and one for a function or a card that is missing. */
enum {
    WG_NVML_MISSING = -1,
    WG_NVML_NOT_SUPPORTED = 3,
    WG_NVML_NO_PERMISSION = 4,
    WG_NVML_INSUFFICIENT_SIZE = 7,
    WG_NVML_INSUFFICIENT_POWER = 8,
    WG_NVML_DRIVER_NOT_LOADED = 9,
    WG_NVML_GPU_IS_LOST = 15,
    WG_NVML_RESET_REQUIRED = 16,
    WG_NVML_VERSION_MISMATCH = 18
};

/* Values of nvmlClockType_t and nvmlTemperatureSensors_t. */
enum { WG_NVML_SM_CLOCK = 1, WG_NVML_MEMORY_CLOCK = 2, WG_NVML_GPU_SENSOR = 0 };

/* Bits of NVML's mask of clock throttle reasons. */
enum {
    WG_THROTTLE_POWER_CAP = 0x4,
    WG_THROTTLE_HW_SLOWDOWN = 0x8,
    WG_THROTTLE_SW_THERMAL = 0x20,
    WG_THROTTLE_HW_THERMAL = 0x40,
    WG_THROTTLE_POWER_BRAKE = 0x80
};

/* The union of two such masks, either of which may be -1 for unknown. */
static inline int64_t wg_merge_throttle(int64_t a, int64_t b) {
    return a < 0 || b < 0 ? (a < 0 ? b : a) : a | b;
}

static inline bool wg_nvml_is_fatal(int error) {
    return error == WG_NVML_GPU_IS_LOST || error == WG_NVML_RESET_REQUIRED;
}

typedef struct {
    void *library;
    void *card; /* NULL: every answer is "unknown" */
    wg_reason absent;
    int error; /* NVML's own, where it would not start or find the card */
    void (*before_call)(const char *function); /* may be NULL */
    int *
        fatal_error; /* may be NULL; set by any query that finds the card lost or needing a reset */
} wg_nvml;

/* One of NVML's functions. Its header is not in every toolkit, so the prototypes are here. All
 * return 0 on success. */
typedef union {
    void *address; /* NULL where the library lacks it */
    int (*plain)(void);
    int (*count)(unsigned *count);
    int (*card_at)(unsigned index, void **card);
    int (*find_card)(const char *id, void **card);
    int (*text)(char *text, unsigned size);
    int (*card_text)(void *card, char *text, unsigned size);
    int (*number)(void *card, unsigned *value);
    int (*two_numbers)(void *card, unsigned *first, unsigned *second);
    int (*four_numbers)(void *card, unsigned *a, unsigned *b, unsigned *c, unsigned *d);
    int (*number_of)(void *card, int which, unsigned *value);
    int (*wide_number)(void *card, unsigned long long *value);
    int (*wide_number_of)(void *card, int kind, int counter, unsigned long long *value);
    int (*record)(void *card, void *record);
    int (*list)(void *card, unsigned *count, void *items);
} wg_nvml_entry;

/* Loads and starts the library, for no card yet. Start from zeros, but for the last two members. */
bool wg_nvml_start(wg_nvml *nvml);
/* From now on this process does without NVML, which has been seen to hang or crash. */
void wg_nvml_disable(void);

wg_nvml_entry wg_nvml_function(const wg_nvml *nvml, const char *name);
/* Returns `error`, having kept it if it is fatal. */
int wg_nvml_check(const wg_nvml *nvml, int error);
/* Calls a function of the card, which has the prototype `form`, and is its error. */
#define WG_NVML_QUERY(nvml, name, form, ...)                                                       \
    __extension__({                                                                                \
        const wg_nvml_entry entry_ = {(nvml)->card ? wg_nvml_function(nvml, name).address : NULL}; \
        entry_.form ? wg_nvml_check(nvml, entry_.form((nvml)->card, __VA_ARGS__))                  \
                    : WG_NVML_MISSING;                                                             \
    })
/* NaN where unknown. */
double wg_nvml_number(const wg_nvml *nvml, const char *name);
double wg_nvml_number_of(const wg_nvml *nvml, const char *name, int which);

/* The reasons in a mask of wg_nvml_throttle's, joined by '+'; "none", or "" for -1. */
void wg_name_throttle(int64_t mask, char text[WG_NAME_SIZE]);

enum { WG_UUID_BYTES = 16 };

/* A UUID of CUDA's, as NVML writes it. */
void wg_format_uuid(const char bytes[WG_UUID_BYTES], char text[WG_NAME_SIZE]);

static inline int64_t wg_bus_address(int64_t domain, int64_t bus, int64_t device) {
    return domain << 16 | bus << 8 | device;
}

/* Finds the card by UUID, since NVML and CUDA number cards differently. A MIG slice has a UUID of
 * its own, and gets the card at its PCI address, which is -1 where unknown. */
wg_nvml wg_nvml_open(const char *uuid, int64_t bus_address);
void wg_nvml_close(wg_nvml *nvml);

void wg_nvml_facts(const wg_nvml *nvml, wg_fact_sink *sink, void *context);
double wg_nvml_max_sm_mhz(const wg_nvml *nvml); /* NaN where unknown */
double wg_nvml_joules(const wg_nvml *nvml);     /* likewise */
int64_t wg_nvml_throttle(const wg_nvml *nvml);  /* -1 where unknown */

#endif
