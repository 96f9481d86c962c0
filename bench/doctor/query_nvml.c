#include "bench/doctor/probes.h"
#include "bench/doctor/query.h"
#include "harness/device/host_machine.h"

#include <math.h>
#include <stdio.h>

/* Values and structures of nvml.h. */
enum { MAX_NVLINKS = 36, SLOWDOWN = 1, UNKNOWN_PSTATE = 32 };
enum { CORRECTED = 0, UNCORRECTED = 1, VOLATILE_ECC = 0, AGGREGATE_ECC = 1 };

typedef struct {
    unsigned long long total, free, used;
} nvml_memory;

typedef struct {
    char short_id[16];
    unsigned domain, bus, device, device_id, subsystem;
    char id[32];
} nvml_pci;

typedef struct {
    unsigned char cluster[16];
    int status;
    unsigned clique;
    unsigned char state;
} nvml_fabric;

/* ---- Query helpers ---- */

static void read_text(const wg_nvml *nvml, const char *name, char text[WG_NAME_SIZE]) {
    if (WG_NVML_QUERY(nvml, name, card_text, text, WG_NAME_SIZE) != 0) {
        text[0] = '\0';
    }
    text[WG_NAME_SIZE - 1] = '\0';
}

/* A mode that the card lacks is off. The query also gives the mode that a reset would bring. */
static double read_mode(const wg_nvml *nvml, const char *name) {
    unsigned current = 0;
    unsigned pending = 0;
    const int error = WG_NVML_QUERY(nvml, name, two_numbers, &current, &pending);
    if (error == WG_NVML_NOT_SUPPORTED) {
        return 0;
    }
    return error ? (double)NAN : current;
}

static double count_errors(const wg_nvml *nvml, int kind, int counter) {
    unsigned long long count = 0;
    const int error =
        WG_NVML_QUERY(nvml, "nvmlDeviceGetTotalEccErrors", wide_number_of, kind, counter, &count);
    return error ? (double)NAN : (double)count;
}

/* ---- A card ---- */

wg_sensor_readings wg_read_sensors(const wg_nvml *nvml) {
    const double pstate = wg_nvml_number(nvml, "nvmlDeviceGetPerformanceState");
    return (wg_sensor_readings){
        .pstate = pstate < UNKNOWN_PSTATE ? pstate : (double)NAN,
        .sm_mhz = wg_nvml_number_of(nvml, "nvmlDeviceGetClockInfo", WG_NVML_SM_CLOCK),
        .memory_mhz = wg_nvml_number_of(nvml, "nvmlDeviceGetClockInfo", WG_NVML_MEMORY_CLOCK),
        .celsius = wg_nvml_number_of(nvml, "nvmlDeviceGetTemperature", WG_NVML_GPU_SENSOR),
        .watts = wg_nvml_number(nvml, "nvmlDeviceGetPowerUsage") / 1e3,
        .throttle = wg_nvml_throttle(nvml),
    };
}

wg_link wg_read_link(const wg_nvml *nvml) {
    return (wg_link){wg_nvml_number(nvml, "nvmlDeviceGetCurrPcieLinkGeneration"),
                     wg_nvml_number(nvml, "nvmlDeviceGetCurrPcieLinkWidth")};
}

static double read_sysfs(const nvml_pci *pci, const char *name) {
    char path[WG_TEXT_SIZE];
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%04x:%02x:%02x.0/%s", pci->domain, pci->bus,
             pci->device, name);
    return wg_read_system_number(path, "");
}

static void identify(const wg_nvml *nvml, wg_nvml_card *card) {
    wg_identity *identity = &card->identity;
    read_text(nvml, "nvmlDeviceGetUUID", identity->uuid);
    read_text(nvml, "nvmlDeviceGetName", identity->name);
    nvml_pci pci = {0};
    if (WG_NVML_QUERY(nvml, "nvmlDeviceGetPciInfo_v3", record, &pci) == 0) {
        identity->bus_address = wg_bus_address(pci.domain, pci.bus, pci.device);
        card->numa_node = read_sysfs(&pci, "numa_node"); /* -1 on a machine with one node */
        card->slot_width = read_sysfs(&pci, "../max_link_width");
    }
    nvml_memory memory = {0};
    if (WG_NVML_QUERY(nvml, "nvmlDeviceGetMemoryInfo", record, &memory) == 0) {
        identity->memory_bytes = (double)memory.total;
        card->used_bytes = (double)memory.used;
    }
    unsigned major = 0;
    unsigned minor = 0;
    if (WG_NVML_QUERY(nvml, "nvmlDeviceGetCudaComputeCapability", two_numbers, &major, &minor) ==
        0) {
        identity->capability = (int)(10 * major + minor);
    }
}

static void read_limits(const wg_nvml *nvml, wg_nvml_card *card) {
    card->max_sm_mhz = wg_nvml_max_sm_mhz(nvml);
    card->max_memory_mhz =
        wg_nvml_number_of(nvml, "nvmlDeviceGetMaxClockInfo", WG_NVML_MEMORY_CLOCK);
    card->slowdown_celsius = wg_nvml_number_of(nvml, "nvmlDeviceGetTemperatureThreshold", SLOWDOWN);
    card->limit_watts = wg_nvml_number(nvml, "nvmlDeviceGetEnforcedPowerLimit") / 1e3;
    card->default_watts = wg_nvml_number(nvml, "nvmlDeviceGetPowerManagementDefaultLimit") / 1e3;
    card->best_link = (wg_link){wg_nvml_number(nvml, "nvmlDeviceGetMaxPcieLinkGeneration"),
                                wg_nvml_number(nvml, "nvmlDeviceGetMaxPcieLinkWidth")};
    card->card_generation = wg_nvml_number(nvml, "nvmlDeviceGetGpuMaxPcieLinkGeneration");
}

static void read_memory_health(const wg_nvml *nvml, wg_nvml_card *card) {
    card->has_ecc = read_mode(nvml, "nvmlDeviceGetEccMode");
    card->corrected = count_errors(nvml, CORRECTED, VOLATILE_ECC);
    card->uncorrected = count_errors(nvml, UNCORRECTED, VOLATILE_ECC);
    card->uncorrected_aggregate = count_errors(nvml, UNCORRECTED, AGGREGATE_ECC);
    card->retirement_pending = wg_nvml_number(nvml, "nvmlDeviceGetRetiredPagesPendingStatus");
    unsigned values[4] = {0}; /* rows for corrected errors and for the others; pending; failed */
    const int error = WG_NVML_QUERY(nvml, "nvmlDeviceGetRemappedRows", four_numbers, &values[0],
                                    &values[1], &values[2], &values[3]);
    card->lacks_remapping = error == WG_NVML_NOT_SUPPORTED;
    if (error == 0) {
        card->remapped_rows = (double)values[0] + values[1];
        card->remap_pending = values[2] != 0;
        card->remap_failed = values[3] != 0;
    }
}

static void read_use(const wg_nvml *nvml, wg_nvml_card *card) {
    card->has_mig = read_mode(nvml, "nvmlDeviceGetMigMode");
    card->is_persistent = wg_nvml_number(nvml, "nvmlDeviceGetPersistenceMode");
    card->has_display = wg_nvml_number(nvml, "nvmlDeviceGetDisplayActive");
    card->compute_mode = wg_nvml_number(nvml, "nvmlDeviceGetComputeMode");
    /* Given an empty buffer, NVML returns only the count. */
    unsigned count = 0;
    const int error =
        WG_NVML_QUERY(nvml, "nvmlDeviceGetComputeRunningProcesses_v3", list, &count, NULL);
    card->processes = error == 0 || error == WG_NVML_INSUFFICIENT_SIZE ? count : (double)NAN;
}

static void read_nvlinks(const wg_nvml *nvml, wg_nvml_card *card) {
    static const char name[] = "nvmlDeviceGetNvLinkState";
    unsigned is_up = 0;
    const int error = WG_NVML_QUERY(nvml, name, number_of, 0, &is_up);
    if (error != 0 && error != WG_NVML_NOT_SUPPORTED) {
        return;
    }
    card->nvlinks = card->nvlinks_up = 0;
    for (int link = 0; link < MAX_NVLINKS; link++) {
        if (WG_NVML_QUERY(nvml, name, number_of, link, &is_up) == 0) {
            card->nvlinks++;
            card->nvlinks_up += is_up != 0;
        }
    }
}

static void read_fabric(const wg_nvml *nvml, wg_nvml_card *card) {
    nvml_fabric fabric = {0};
    const int error = WG_NVML_QUERY(nvml, "nvmlDeviceGetGpuFabricInfo", record, &fabric);
    if (error == WG_NVML_NOT_SUPPORTED ||
        (error == 0 && fabric.state == WG_FABRIC_DONE && fabric.status == WG_NVML_NOT_SUPPORTED)) {
        card->fabric = WG_NO_FABRIC;
    } else if (error == 0) {
        card->fabric = fabric.state;
        card->fabric_error = fabric.status;
    }
}

static void query_card(wg_nvml nvml, unsigned index, wg_nvml_card *card) {
    const wg_nvml_entry find = wg_nvml_function(&nvml, "nvmlDeviceGetHandleByIndex_v2");
    card->error = find.address ? find.card_at(index, &nvml.card) : WG_NVML_MISSING;
    if (card->error) {
        return;
    }
    nvml.fatal_error = &card->error;
    identify(&nvml, card);
    card->readings = wg_read_sensors(&nvml);
    read_limits(&nvml, card);
    read_memory_health(&nvml, card);
    read_use(&nvml, card);
    read_nvlinks(&nvml, card);
    read_fabric(&nvml, card);
}

void wg_query_nvml(wg_nvml_report *all) {
    wg_nvml nvml = {.before_call = wg_begin_step};
    wg_begin_step("the loading of libnvidia-ml.so.1");
    if (!wg_nvml_start(&nvml)) {
        all->absent = nvml.absent;
        all->error = nvml.error;
        return;
    }
    const wg_nvml_entry version = wg_nvml_function(&nvml, "nvmlSystemGetDriverVersion");
    if (!version.address || version.text(all->driver, WG_NAME_SIZE - 1) != 0) {
        all->driver[0] = '\0';
    }
    const wg_nvml_entry counter = wg_nvml_function(&nvml, "nvmlDeviceGetCount_v2");
    unsigned count = 0;
    all->error = counter.address ? counter.count(&count) : WG_NVML_MISSING;
    if (all->error) {
        wg_refuse(&all->absent, "nvmlDeviceGetCount_v2 gave error %d", all->error);
        return;
    }
    all->count = (int)count;
    for (int i = 0; i < wg_listed_cards(all->count); i++) {
        query_card(nvml, (unsigned)i, &all->cards[i]);
    }
}
