/* Queries for the driver and the libraries. They only read, and create no CUDA context. */
#ifndef WG_DOCTOR_QUERY_H
#define WG_DOCTOR_QUERY_H

#include "bench/doctor/facts.h"
#include "harness/device/telemetry.h"

/* Each fills blank facts as it goes. */
void wg_query_driver(wg_driver_facts *driver);
void wg_query_nvml(wg_nvml_report *all);
void wg_query_cublaslt(wg_library_facts *library);
void wg_query_cudnn(wg_library_facts *library);

/* The CUDA that this build uses, or 0. */
int wg_runtime_version(void);

wg_sensor_readings wg_read_sensors(const wg_nvml *nvml);
wg_link wg_read_link(const wg_nvml *nvml);

#endif
