/* The global loads of softmax, RMS norm and cross entropy. */
#ifndef WG_MEMORY_ROW_REQUESTS_H
#define WG_MEMORY_ROW_REQUESTS_H

#include "kernels/memory/requests.h"
#include "kernels/memory/tuning.h"

void wg_add_row_requests(wg_requests *total, const wg_memory *problem,
                         const wg_memory_tuning *tuning);

#endif
