/* Readable kernel names. */
#ifndef WG_DEVICE_KERNEL_NAME_H
#define WG_DEVICE_KERNEL_NAME_H

#include "warpgauge.h"

/* Appends the bare function name of a symbol, mangled or not, to a list joined by '+'. */
void wg_append_kernel_name(char list[WG_TEXT_SIZE], const char *symbol);

#endif
