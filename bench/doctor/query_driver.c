/* The driver is asked directly, since the runtime turns a missing, a stub and an old one into the
 * same error, and since a build without a toolkit has no runtime. */
#include "bench/doctor/probes.h"
#include "bench/doctor/query.h"
#include "kernels/vendor/loader.h"

#include <stdio.h>

/* Values of CUdevice_attribute. */
enum { INTEGRATED = 18, PCI_BUS = 33, PCI_DEVICE = 34, PCI_DOMAIN = 50, MAJOR = 75, MINOR = 76 };

/* All return 0 on success. */
static struct {
    int (*cuDriverGetVersion)(int *version);
    int (*cuGetErrorString)(int error, const char **text);
    int (*cuInit)(unsigned flags);
    int (*cuDeviceGetCount)(int *count);
    int (*cuDeviceGet)(int *device, int index);
    int (*cuDeviceGetName)(char *name, int size, int device);
    int (*cuDeviceGetAttribute)(int *value, int attribute, int device);
    int (*cuDeviceTotalMem_v2)(size_t *bytes, int device);
    int (*cuDeviceGetUuid)(char *bytes, int device);
} api;

#define QUERY(function, ...) (wg_begin_step(#function), api.function(__VA_ARGS__))

static bool load(wg_reason *why) {
    const wg_symbol symbols[] = {
        WG_SYMBOL(api, cuDriverGetVersion),
        WG_SYMBOL(api, cuGetErrorString),
        WG_SYMBOL(api, cuInit),
        WG_SYMBOL(api, cuDeviceGetCount),
        WG_SYMBOL(api, cuDeviceGet),
        WG_SYMBOL(api, cuDeviceGetName),
        WG_SYMBOL(api, cuDeviceGetAttribute),
        WG_SYMBOL(api, cuDeviceTotalMem_v2),
        WG_SYMBOL(api, cuDeviceGetUuid),
    };
    wg_begin_step("the loading of libcuda.so.1");
    void *library = wg_open_library("libcuda.so.1", "", why);
    if (!library || !wg_bind_symbols(library, symbols, WG_COUNT(symbols), why)) {
        return false;
    }
    /* The later form tells MIG slices apart. */
    wg_reason optional;
    wg_bind_symbols(library, &(wg_symbol){"cuDeviceGetUuid_v2", &api.cuDeviceGetUuid}, 1,
                    &optional);
    return true;
}

/* -1 where the query fails. */
static int attribute(int which, int device) {
    int value = 0;
    return QUERY(cuDeviceGetAttribute, &value, which, device) == 0 ? value : -1;
}

static void identify(int device, wg_identity *card) {
    char uuid[WG_UUID_BYTES];
    size_t bytes = 0;
    if (QUERY(cuDeviceGetName, card->name, WG_NAME_SIZE - 1, device) != 0) {
        card->name[0] = '\0';
    }
    if (QUERY(cuDeviceGetUuid, uuid, device) == 0) {
        wg_format_uuid(uuid, card->uuid);
    }
    if (QUERY(cuDeviceTotalMem_v2, &bytes, device) == 0) {
        card->memory_bytes = (double)bytes;
    }
    const int major = attribute(MAJOR, device);
    card->capability = major > 0 ? 10 * major + attribute(MINOR, device) : 0;
    card->is_integrated = attribute(INTEGRATED, device) > 0;
    const int domain = attribute(PCI_DOMAIN, device);
    const int bus = attribute(PCI_BUS, device);
    const int slot = attribute(PCI_DEVICE, device);
    if (domain >= 0 && bus >= 0 && slot >= 0) {
        card->bus_address = wg_bus_address(domain, bus, slot);
    }
}

static void record_error(wg_driver_facts *driver, int error) {
    const char *text = NULL;
    driver->error = error;
    const bool has_text = QUERY(cuGetErrorString, error, &text) == 0 && text;
    snprintf(driver->error_text, sizeof driver->error_text, "%s",
             has_text ? text : "no description");
}

void wg_query_driver(wg_driver_facts *driver) {
    if (!load(&driver->absent)) {
        return;
    }
    if (QUERY(cuDriverGetVersion, &driver->version) != 0) {
        driver->version = 0;
    }
    int count = 0;
    int error = QUERY(cuInit, 0);
    error = error ? error : QUERY(cuDeviceGetCount, &count);
    if (error) {
        record_error(driver, error);
        return;
    }
    driver->count = count;
    for (int i = 0; i < wg_listed_cards(count); i++) {
        int device = 0;
        if (QUERY(cuDeviceGet, &device, i) == 0) {
            identify(device, &driver->cards[i]);
        }
    }
}
