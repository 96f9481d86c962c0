/* A libcuda.so.1 that lists made-up cards. With "first=N", its device 0 is the machine's card N. */
#include "tests/support/mocks/parts.h"

WG_MOCK(cuDriverGetVersion, int *version) {
    *version = wg_mock_number("version", 99000);
    return wg_mock_outcome(__func__);
}

WG_MOCK(cuGetErrorString, int error, const char **text) {
    *text = error ? "as scripted" : "no error";
    return 0;
}

WG_MOCK(cuInit, unsigned flags) {
    return flags ? 1 : wg_mock_outcome(__func__);
}

WG_MOCK(cuDeviceGetCount, int *count) {
    *count = wg_mock_number("cards", 1) - wg_mock_number("first", 0);
    return wg_mock_outcome(__func__);
}

WG_MOCK(cuDeviceGet, int *device, int index) {
    *device = index + wg_mock_number("first", 0);
    return wg_mock_outcome(__func__);
}

WG_MOCK(cuDeviceGetName, char *name, int size, int device) {
    wg_mock_name(name, (size_t)size, (unsigned)device);
    return wg_mock_outcome(__func__);
}

WG_MOCK(cuDeviceGetAttribute, int *value, int attribute, int device) {
    enum { INTEGRATED = 18, PCI_BUS = 33, MAJOR = 75, MINOR = 76, ATTRIBUTES = 200 };
    const int values[ATTRIBUTES] = {[PCI_BUS] = WG_MOCK_FIRST_BUS + device,
                                    [MAJOR] = WG_PART(capability, 89) / 10,
                                    [MINOR] = WG_PART(capability, 89) % 10,
                                    [INTEGRATED] = WG_PART(is_integrated, 0)};
    *value = attribute < ATTRIBUTES ? values[attribute] : 0;
    return wg_mock_outcome(__func__);
}

WG_MOCK(cuDeviceTotalMem_v2, size_t *bytes, int device) {
    *bytes = wg_mock_memory_bytes((unsigned)device);
    return wg_mock_outcome(__func__);
}

WG_MOCK(cuDeviceGetUuid, char *bytes, int device) {
    memset(bytes, 0, 16);
    bytes[15] = (char)device;
    return wg_mock_outcome(__func__);
}

/* A MIG slice's differs from its card's. */
WG_MOCK(cuDeviceGetUuid_v2, char *bytes, int device) {
    const int error = cuDeviceGetUuid(bytes, device);
    bytes[0] = (char)wg_mock_has_mig();
    return error;
}
