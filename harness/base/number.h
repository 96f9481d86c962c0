/* Real numbers as text, with a decimal point whatever the program's locale is. */
#ifndef WG_NUMBER_H
#define WG_NUMBER_H

#include <stddef.h>

enum { WG_NUMBER_SIZE = 32 };

/* Significant digits for a measurement, and for a value that must read back exactly. */
enum { WG_MEASURED_DIGITS = 7, WG_EXACT_DIGITS = 17 };

#define WG_MIB 0x1p20
#define WG_GIB 0x1p30

/* NaN unless the whole text is one finite decimal number. */
double wg_read_number(const char *text);

/* Writes `digits` (up to 17) significant digits, and all those before the point, so that a count
 * stays whole. A value that is not finite gives "". */
void wg_write_number(char text[WG_NUMBER_SIZE], double value, int digits);

#endif
