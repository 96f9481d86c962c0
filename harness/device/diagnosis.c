#include "harness/device/diagnosis.h"

#include <glob.h>
#include <stdlib.h>

wg_cuda_state wg_read_cuda_state(int index) {
    glob_t nodes = {0};
    const bool found = glob("/dev/nvidia[0-9]*", 0, NULL, &nodes) == 0;
    const int count = found ? (int)nodes.gl_pathc : 0;
    globfree(&nodes);
    wg_cuda_state state = {.index = index,
                           .has_device_node = found,
                           .device_nodes = count,
                           .visible_devices = getenv("CUDA_VISIBLE_DEVICES")};
    for (const char *at = state.visible_devices; at && *at; at++) {
        state.devices_named += at == state.visible_devices || at[-1] == ',';
    }
    return state;
}

const char *wg_cuda_advice(int error) {
    switch (error) {
    case WG_CUDA_OUT_OF_MEMORY:
        return "another process may hold the card's memory";
    case WG_CUDA_DEVICE_BUSY:
        return "another process may hold the card in exclusive mode";
    case WG_CUDA_NO_KERNEL_IMAGE:
    case WG_CUDA_UNSUPPORTED_PTX:
        return "this build has no code that the card can run: rebuild here, or set ARCH";
    case WG_CUDA_INVALID_DEVICE:
        return "check CUDA_VISIBLE_DEVICES, which must name no card twice";
    case WG_CUDA_BAD_ECC:
        return "the card's memory has failed: reset the card, and replace it if that recurs";
    case WG_CUDA_SYSTEM_NOT_READY:
        return "check that Fabric Manager (nvidia-fabricmanager) runs, in the driver's version";
    case WG_CUDA_DRIVER_MISMATCH:
    case WG_CUDA_NO_FORWARD_COMPATIBILITY:
        return "libcuda and the kernel module differ: reboot, or take a compat folder off "
               "LD_LIBRARY_PATH";
    default:
        return "see what nvidia-smi and dmesg say";
    }
}

static wg_open_status diagnose_no_software(const wg_cuda_state *state, wg_reason *why) {
    const char *missing = state->runtime_version == 0
                              ? "this is a host-only build"
                              : "no NVIDIA driver library (libcuda.so.1) was found";
    if (state->has_device_node) {
        wg_refuse(why, "a card is present, but %s", missing);
        return WG_BROKEN_CARD;
    }
    wg_refuse(why, "%s, and there is no NVIDIA device in /dev", missing);
    return WG_NO_CARD;
}

static wg_open_status diagnose_no_devices(const wg_cuda_state *state, wg_reason *why) {
    if (state->visible_devices) {
        wg_refuse(why, "CUDA sees no device with CUDA_VISIBLE_DEVICES='%s'",
                  state->visible_devices);
        return WG_NO_CARD;
    }
    if (state->has_device_node) {
        wg_refuse(why, "a card is present, but CUDA sees no device: check access to /dev/nvidia*, "
                       "and see what nvidia-smi says");
        return WG_BROKEN_CARD;
    }
    wg_refuse(why, "the NVIDIA driver is installed, but there is no card");
    return WG_NO_CARD;
}

wg_open_status wg_diagnose(const wg_cuda_state *state, wg_reason *why) {
    const int driver = state->driver_version;
    const int runtime = state->runtime_version;
    const bool lacks_driver =
        state->error == WG_CUDA_STUB_LIBRARY || (state->error == WG_CUDA_OLD_DRIVER && driver == 0);
    if (runtime == 0 || lacks_driver) {
        return diagnose_no_software(state, why);
    }
    if (state->error == WG_CUDA_NO_DEVICE || (state->error == 0 && state->device_count == 0)) {
        return diagnose_no_devices(state, why);
    }
    if (state->error == 0) {
        wg_refuse(why, "there is no device %d: CUDA sees %d, counting from 0", state->index,
                  state->device_count);
        return WG_NO_CARD;
    }
    if (state->error == WG_CUDA_OLD_DRIVER) {
        wg_refuse(why,
                  "the driver supports CUDA %d.%d, and this build uses %d.%d: update the driver, "
                  "or rebuild with an older toolkit",
                  driver / 1000, driver % 1000 / 10, runtime / 1000, runtime % 1000 / 10);
        return WG_BROKEN_CARD;
    }
    wg_refuse(why, "CUDA error %d (%s): %s", state->error, state->error_text,
              wg_cuda_advice(state->error));
    return WG_BROKEN_CARD;
}
