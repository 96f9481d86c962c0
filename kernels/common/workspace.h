/* The bound on the workspace of GEMM and convolution. */
#ifndef WG_WORKSPACE_H
#define WG_WORKSPACE_H

/* The bytes that it may take beyond the operands' own size. */
enum { WG_SPARE_WORKSPACE = 64 << 20 };

#endif
