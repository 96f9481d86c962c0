/* tests/compare/matching.c holds this table to the families themselves. */
#include "bench/analysis/schemas.h"

/* clang-format off */
const wg_schema wg_schemas[] = {
    {.family = "memory",
     .axes = {{"pattern", "copy"}, {"bytes", "1073741824"}, {"word", "0"}, {"loads", "0"},
              {"threads", "0"}, {"offset", "0"}, {"stride", "1"}, {"window", "0"}, {"form", "any"},
              {"dtype", "fp32"}, {"row_length", "1024"}, {"rows", "0"}, {"repeats", "0"},
              {"walkers", "256"}}},
    {.family = "gemm",
     .axes = {{"m", "1024"}, {"n", "1024"}, {"k", "1024"}, {"batch", "1"}, {"matrices", "1"},
              {"dtype", "bf16"}, {"layout", "nt"}, {"epilogue", "none"}, {"residual", "none"}}},
    {.family = "conv",
     .axes = {{"batch", "1"}, {"c", "64"}, {"h", "56"}, {"w", "@h"}, {"k", "64"}, {"r", "3"},
              {"s", "@r"}, {"stride_h", "1"}, {"stride_w", "1"}, {"pad_h", "0"}, {"pad_w", "0"},
              {"dil_h", "1"}, {"dil_w", "1"}, {"groups", "1"}, {"pass", "fwd"}, {"dtype", "fp16"},
              {"layout", "nhwc"}, {"epilogue", "none"}, {"residual", "none"}}},
    {.family = "attention",
     .axes = {{"batch", "1"}, {"heads", "12"}, {"kv_heads", "@heads"}, {"seq", "1024"},
              {"kv_seq", "@seq"}, {"head_dim", "64"}, {"causal", "0"}, {"pass", "fwd"},
              {"dtype", "bf16"}}},
    {.family = "model",
     .axes = {{"model", "resnet50"}, {"dtype", "fp16"}, {"pass", "infer"}, {"size", "0"},
              {"seq", "0"}, {"classes", "0"}, {"eager", "0"}, {"recompute", "0"}, {"pad", "0"},
              {"accumulate", "1"}, {"batch", "1"}}},
    {.family = "transfer",
     .axes = {{"test", "copy"}, {"bytes", "0"}, {"direction", "h2d"}, {"memory", "pinned"},
              {"work_us", "0"}, {"streams", "1"}, {"workers", "1"}, {"gpus", "1"}, {"source", "0"},
              {"target", "0"}}},
    {.family = "load",
     .axes = {{"test", "serve"}, {"model", "resnet50"}, {"dtype", "fp16"}, {"size", "0"},
              {"seq", "0"}, {"arrivals", "poisson"}, {"extreme_pct", "10"}, {"extreme_items", "8"},
              {"batch", "16"}, {"wait_us", "500"}, {"streams", "1"}, {"queue", "1024"},
              {"tenant", "none"}, {"fallback", "0"}, {"fail_ms", "0"}, {"duration_ms", "2000"},
              {"slo_us", "0"}, {"rate", "0"}, {"load_pct", "70"}}},
    {0}};
/* clang-format on */
