/* What the operating system says of the host. */
#ifndef WG_HOST_MACHINE_H
#define WG_HOST_MACHINE_H

#include "warpgauge.h"

wg_device wg_describe_host(void);

/* The processor's name and model, such as "AMD EPYC 7763 (family 25, model 1)". A virtual machine
 * may hide the name, and some architectures give neither. */
bool wg_name_processor(char name[WG_TEXT_SIZE]);

/* The integer on the first line of a /proc or /sys file that starts with `key`; NaN without one. */
double wg_read_system_number(const char *path, const char *key);

/* The memory that this process can take without swapping or passing its container's limit. */
size_t wg_host_free_bytes(void);

#endif
