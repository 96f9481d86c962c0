/* A price file: the columns `device` and `price`, as people save them. */
#ifndef WG_REPORT_PRICES_H
#define WG_REPORT_PRICES_H

#include "bench/tools/report/sections.h"

/* Sets the price of each card that a row names. It refuses a file that names none of them. */
bool wg_read_prices(const char *path, wg_reported_card *cards, size_t count, wg_notes *notes,
                    wg_reason *why);

#endif
