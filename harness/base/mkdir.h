#ifndef WG_MKDIR_H
#define WG_MKDIR_H

#include <stdbool.h>

/* As mkdir -p. A failure sets errno. */
bool wg_make_folders(const char *folder);

#endif
