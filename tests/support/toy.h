/* A small host family, y = 2 x, whose variants misbehave on demand. It tests the runner. */
#ifndef WG_TEST_TOY_H
#define WG_TEST_TOY_H

#include "warpgauge.h"

enum { WG_TOY_N, WG_TOY_W, WG_TOY_PAD_H, WG_TOY_PAD_W, WG_TOY_WORD, WG_TOY_KIND, WG_TOY_BYTES };

/* Values of n. */
enum {
    WG_TOY_TRAP = 3, /* `wrong`, `crash`, `quit`, `hang` and `picky` go bad here */
    WG_TOY_CRASHES_REFERENCE = 13,
    WG_TOY_HANGS_REFERENCE = 17
};

/* Whatever hangs first prints this and its process's id on standard error. */
#define WG_TOY_HANGING "hanging in "

extern const wg_family wg_toy_family;
extern const wg_program wg_toy_program;

#endif
