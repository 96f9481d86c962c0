/* The page's style sheet. */
#ifndef WG_REPORT_STYLE_H
#define WG_REPORT_STYLE_H

#include <stdio.h>

void wg_write_style(FILE *out);

#endif
