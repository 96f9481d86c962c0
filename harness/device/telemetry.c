#include "harness/device/telemetry.h"

#include "harness/base/bits.h"
#include "harness/device/ops.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>

static bool is_disabled;

void wg_nvml_disable(void) {
    is_disabled = true;
}

wg_nvml_entry wg_nvml_function(const wg_nvml *nvml, const char *name) {
    if (nvml->before_call) {
        nvml->before_call(name);
    }
    return (wg_nvml_entry){.address = dlsym(nvml->library, name)};
}

int wg_nvml_check(const wg_nvml *nvml, int error) {
    if (nvml->fatal_error && wg_nvml_is_fatal(error)) {
        *nvml->fatal_error = error;
    }
    return error;
}

bool wg_nvml_start(wg_nvml *nvml) {
    if (is_disabled) {
        return wg_refuse(&nvml->absent, "NVML hung or crashed earlier");
    }
    nvml->library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!nvml->library) {
        return wg_refuse(&nvml->absent, "%s", dlerror());
    }
    const wg_nvml_entry start = wg_nvml_function(nvml, "nvmlInit_v2");
    nvml->error = start.address ? start.plain() : WG_NVML_MISSING;
    return nvml->error == 0 || wg_refuse(&nvml->absent, "nvmlInit_v2 gave error %d", nvml->error);
}

void wg_format_uuid(const char bytes[WG_UUID_BYTES], char text[WG_NAME_SIZE]) {
    int length = snprintf(text, WG_NAME_SIZE, "GPU");
    for (size_t i = 0; i < WG_UUID_BYTES; i++) {
        const bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        length += snprintf(text + length, (size_t)(WG_NAME_SIZE - length), "%s%02x",
                           starts_group ? "-" : "", (unsigned char)bytes[i]);
    }
}

static int find_card(wg_nvml *nvml, const char *function, const char *id) {
    const wg_nvml_entry find = wg_nvml_function(nvml, function);
    return find.address ? find.find_card(id, &nvml->card) : WG_NVML_MISSING;
}

wg_nvml wg_nvml_open(const char *uuid, int64_t bus_address) {
    wg_nvml nvml = {0};
    if (!wg_nvml_start(&nvml)) {
        return nvml;
    }
    nvml.error = find_card(&nvml, "nvmlDeviceGetHandleByUUID", uuid);
    if (nvml.error && !wg_nvml_is_fatal(nvml.error) && bus_address >= 0) {
        char bus_id[WG_NAME_SIZE];
        (void)snprintf(bus_id, sizeof bus_id, "%08x:%02x:%02x.0", (unsigned)(bus_address >> 16),
                       (uint8_t)(bus_address >> 8), (uint8_t)bus_address);
        nvml.error = find_card(&nvml, "nvmlDeviceGetHandleByPciBusId_v2", bus_id);
    }
    if (nvml.error) {
        nvml.card = NULL;
        wg_refuse(&nvml.absent, "NVML does not know %s (error %d)", uuid, nvml.error);
    }
    return nvml;
}

void wg_nvml_close(wg_nvml *nvml) {
    /* The library stays loaded, since CUDA's own libraries may be using it. */
    const wg_nvml_entry stop = {nvml->card ? dlsym(nvml->library, "nvmlShutdown") : NULL};
    if (stop.plain) {
        (void)stop.plain();
    }
    nvml->card = NULL;
}

double wg_nvml_number(const wg_nvml *nvml, const char *name) {
    unsigned value = 0;
    return WG_NVML_QUERY(nvml, name, number, &value) == 0 ? value : (double)NAN;
}

double wg_nvml_number_of(const wg_nvml *nvml, const char *name, int which) {
    unsigned value = 0;
    return WG_NVML_QUERY(nvml, name, number_of, which, &value) == 0 ? value : (double)NAN;
}

static int64_t wide_number(const wg_nvml *nvml, const char *name) {
    unsigned long long value = 0;
    return WG_NVML_QUERY(nvml, name, wide_number, &value) == 0 ? (int64_t)value : -1;
}

void wg_nvml_facts(const wg_nvml *nvml, wg_fact_sink *sink, void *context) {
    if (!nvml->card) {
        wg_report_fact(sink, context, "telemetry", "none: %s", nvml->absent.text);
        return;
    }
    sink(context, "telemetry", "NVML");
    const wg_nvml_entry version = wg_nvml_function(nvml, "nvmlSystemGetDriverVersion");
    char text[WG_NAME_SIZE] = "";
    if (version.address && version.text(text, sizeof text) == 0) {
        sink(context, "driver", text);
    }
    const double milliwatts = wg_nvml_number(nvml, "nvmlDeviceGetEnforcedPowerLimit");
    if (!isnan(milliwatts)) {
        wg_report_fact(sink, context, "power_limit_watts", "%.0f", milliwatts / 1e3);
    }
}

double wg_nvml_max_sm_mhz(const wg_nvml *nvml) {
    return wg_nvml_number_of(nvml, "nvmlDeviceGetMaxClockInfo", WG_NVML_SM_CLOCK);
}

double wg_nvml_joules(const wg_nvml *nvml) {
    const int64_t millijoules = wide_number(nvml, "nvmlDeviceGetTotalEnergyConsumption");
    return millijoules < 0 ? (double)NAN : (double)millijoules / 1e3;
}

int64_t wg_nvml_throttle(const wg_nvml *nvml) {
    const int64_t reasons = wide_number(nvml, "nvmlDeviceGetCurrentClocksEventReasons");
    return reasons >= 0 ? reasons : wide_number(nvml, "nvmlDeviceGetCurrentClocksThrottleReasons");
}

void wg_name_throttle(int64_t mask, char text[WG_NAME_SIZE]) {
    static const char *const names[] = {"clock-setting", "power",   "slowdown",
                                        "sync-boost",    "thermal", "hw-thermal",
                                        "power-brake",   "display", NULL};
    /* Bit 0, "idle", is set by every pause. */
    if (mask < 0 || !*wg_name_bits(names, (uint64_t)mask >> 1, text)) {
        (void)snprintf(text, WG_NAME_SIZE, "%s", mask < 0 ? "" : "none");
    }
}
