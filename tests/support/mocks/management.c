/* A libnvidia-ml.so.1 for the cards of driver.c. It has no function that changes a setting. Card N
 * is at 40 + N degrees, and "lost=N" takes it off the bus. */
#include "tests/support/mocks/parts.h"

enum {
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    CARD_LOST = 15
};
enum { MOST_CARDS = 64, SM_CLOCK = 1 };

static char handles[MOST_CARDS];

static unsigned index_of(const void *card) {
    return (unsigned)((const char *)card - handles);
}

static int is_integrated(void) {
    return WG_PART(is_integrated, 0);
}

static wg_mock_ecc ecc(void) {
    return WG_PART(ecc, WG_MOCK_REMAPS_ROWS);
}

static int answer(const char *function, const void *card, unsigned *value, int given) {
    const int error = card ? wg_mock_outcome(function) : INVALID_ARGUMENT;
    *value = error ? 0 : (unsigned)given;
    return error;
}

#define NUMBER(function, given)                                                                    \
    WG_MOCK(function, void *card, unsigned *value) {                                               \
        return answer(__func__, card, value, given);                                               \
    }
#define NUMBER_OF(function, given)                                                                 \
    WG_MOCK(function, void *card, int which, unsigned *value) {                                    \
        return answer(__func__, card, value, given);                                               \
    }
#define TWO_NUMBERS(function, first, second)                                                       \
    WG_MOCK(function, void *card, unsigned *value, unsigned *other) {                              \
        *other = second;                                                                           \
        return answer(__func__, card, value, first);                                               \
    }

/* clang-format off */
NUMBER(nvmlDeviceGetPerformanceState, 2)
NUMBER(nvmlDeviceGetPowerUsage, 71000)
NUMBER(nvmlDeviceGetEnforcedPowerLimit, 300000)
NUMBER(nvmlDeviceGetPowerManagementDefaultLimit, wg_mocked_part() ? 300000 : 350000)
NUMBER(nvmlDeviceGetCurrPcieLinkGeneration, is_integrated() ? 1 : WG_PART(slot_generation, 3))
NUMBER(nvmlDeviceGetCurrPcieLinkWidth, is_integrated() ? 1 : WG_PART(width, 8))
NUMBER(nvmlDeviceGetMaxPcieLinkGeneration, WG_PART(slot_generation, 4))
NUMBER(nvmlDeviceGetMaxPcieLinkWidth, WG_PART(width, 16))
NUMBER(nvmlDeviceGetGpuMaxPcieLinkGeneration, WG_PART(card_generation, 5))
NUMBER(nvmlDeviceGetPersistenceMode, 1)
NUMBER(nvmlDeviceGetDisplayActive, 0)
NUMBER(nvmlDeviceGetComputeMode, 3)
NUMBER_OF(nvmlDeviceGetClockInfo, 1000 * which)
NUMBER_OF(nvmlDeviceGetMaxClockInfo, which == SM_CLOCK ? WG_PART(sm_mhz, 1100) : WG_PART(memory_mhz, 2200))
NUMBER_OF(nvmlDeviceGetTemperature, 40 + which + (int)index_of(card))
NUMBER_OF(nvmlDeviceGetTemperatureThreshold, 95 - 5 * which)
TWO_NUMBERS(nvmlDeviceGetCudaComputeCapability, WG_PART(capability, 89) / 10, (unsigned)WG_PART(capability, 89) % 10)
TWO_NUMBERS(nvmlDeviceGetEccMode, ecc() != WG_MOCK_NO_ECC, 0)
TWO_NUMBERS(nvmlDeviceGetMigMode, wg_mock_has_mig(), 0)
/* clang-format on */

WG_MOCK(nvmlInit_v2, void) {
    return wg_mock_outcome(__func__);
}

WG_MOCK(nvmlSystemGetDriverVersion, char *text, unsigned size) {
    snprintf(text, size, "1.2.3");
    return wg_mock_outcome(__func__);
}

WG_MOCK(nvmlDeviceGetCount_v2, unsigned *count) {
    return answer(__func__, handles, count, wg_mock_number("cards", 1));
}

WG_MOCK(nvmlDeviceGetHandleByIndex_v2, unsigned index, void **card) {
    *card = &handles[index % MOST_CARDS];
    return (int)index == wg_mock_number("lost", -1) ? CARD_LOST : wg_mock_outcome(__func__);
}

WG_MOCK(nvmlDeviceGetHandleByUUID, const char *uuid, void **card) {
    if (strncmp(uuid, "GPU-00", strlen("GPU-00")) != 0) {
        return NOT_FOUND;
    }
    return nvmlDeviceGetHandleByIndex_v2((unsigned)strtoul(uuid + strlen(uuid) - 2, NULL, 16),
                                         card);
}

WG_MOCK(nvmlDeviceGetHandleByPciBusId_v2, const char *id, void **card) {
    const unsigned bus = (unsigned)strtoul(id + strlen("00000000:"), NULL, 16);
    return nvmlDeviceGetHandleByIndex_v2(bus - WG_MOCK_FIRST_BUS, card);
}

WG_MOCK(nvmlDeviceGetUUID, void *card, char *text, unsigned size) {
    snprintf(text, size, "GPU-00000000-0000-0000-0000-%012x", index_of(card));
    return wg_mock_outcome(__func__);
}

WG_MOCK(nvmlDeviceGetName, void *card, char *text, unsigned size) {
    wg_mock_name(text, size, index_of(card));
    return wg_mock_outcome(__func__);
}

/* The structures are written by the offsets that nvml.h gives them. */
WG_MOCK(nvmlDeviceGetPciInfo_v3, void *card, unsigned *pci) {
    enum { BUS = 5, WORDS = 17 };
    memset(pci, 0, WORDS * sizeof *pci);
    pci[BUS] = WG_MOCK_FIRST_BUS + index_of(card);
    return wg_mock_outcome(__func__);
}

WG_MOCK(nvmlDeviceGetGpuFabricInfo, void *card, unsigned char *fabric) {
    enum { STATE = 24, BYTES = 28, COMPLETED = 3 };
    if (wg_mocked_part() && wg_mocked_part()->nvlinks_up == 0) {
        return NOT_SUPPORTED;
    }
    memset(fabric, 0, BYTES);
    fabric[STATE] = (unsigned char)wg_mock_number("fabric", COMPLETED);
    return card ? wg_mock_outcome(__func__) : INVALID_ARGUMENT;
}

WG_MOCK(nvmlDeviceGetMemoryInfo, void *card, unsigned long long *memory) {
    if (is_integrated()) {
        return NOT_SUPPORTED;
    }
    memory[0] = wg_mock_memory_bytes(index_of(card));
    memory[2] = wg_mock_has_mig() ? memory[0] / 2 : 1 << 29; /* by the other slices */
    memory[1] = memory[0] - memory[2];
    return wg_mock_outcome(__func__);
}

WG_MOCK(nvmlDeviceGetCurrentClocksThrottleReasons, void *card, unsigned long long *mask) {
    *mask = (unsigned long long)wg_mock_number("throttle", 1);
    return card ? wg_mock_outcome(__func__) : INVALID_ARGUMENT;
}

WG_MOCK(nvmlDeviceGetTotalEccErrors, void *card, int is_uncorrected, int is_lifelong,
        unsigned long long *count) {
    static const unsigned long long counts[2][2] = {{7, 70}, {0, 2}};
    *count = counts[is_uncorrected][is_lifelong];
    return card ? wg_mock_outcome(__func__) : INVALID_ARGUMENT;
}

WG_MOCK(nvmlDeviceGetRemappedRows, void *card, unsigned *corrected, unsigned *uncorrected,
        unsigned *is_pending, unsigned *has_failed) {
    if (ecc() != WG_MOCK_REMAPS_ROWS || WG_PART(is_mig, 0)) {
        return NOT_SUPPORTED;
    }
    *uncorrected = 2;
    *is_pending = !wg_mocked_part();
    *has_failed = 0;
    return answer(__func__, card, corrected, 3);
}

WG_MOCK(nvmlDeviceGetNvLinkState, void *card, unsigned link, unsigned *is_up) {
    const int links = WG_PART(nvlinks, 18);
    if ((int)link >= links) {
        return links > 0 ? INVALID_ARGUMENT : NOT_SUPPORTED;
    }
    return answer(__func__, card, is_up,
                  wg_mocked_part() ? (int)link < wg_mocked_part()->nvlinks_up : link != 4);
}

WG_MOCK(nvmlDeviceGetRetiredPagesPendingStatus, void *card, unsigned *is_pending) {
    return ecc() == WG_MOCK_RETIRES_PAGES
               ? answer(__func__, card, is_pending, wg_mock_number("retiring", 0))
               : NOT_SUPPORTED;
}

WG_MOCK(nvmlDeviceGetComputeRunningProcesses_v3, void *card, unsigned *count, const void *list) {
    const int error = answer(__func__, card, count, wg_mock_number("processes", 0));
    return !error && *count > 0 && !list ? INSUFFICIENT_SIZE : error;
}
