/* Questions for the driver and the libraries. They only read, and create no CUDA context. */
#ifndef WG_DOCTOR_ASK_H
#define WG_DOCTOR_ASK_H

#include "bench/doctor/facts.h"
#include "harness/device/telemetry.h"

/* Each fills blank facts as it goes. */
void wg_ask_driver(wg_driver_facts *driver);
void wg_ask_nvml(wg_sensors *sensors);
void wg_ask_cublaslt(wg_library_facts *library);
void wg_ask_cudnn(wg_library_facts *library);

/* The CUDA that this build uses, or 0. */
int wg_runtime_version(void);

wg_sensor_readings wg_read_vitals(const wg_nvml *nvml);
wg_link wg_read_link(const wg_nvml *nvml);

#endif
