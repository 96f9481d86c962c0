#include "bench/tools/plot/charts.h"

#include "warpgauge.h"

#define WHO "{origin}: {variant}"
#define MAIN_VARIANTS "variant", "auto cublaslt cudnn"
/* By exclusion, so that a user's own variant is drawn. */
#define MINOR_GEMM_VARIANTS                                                                        \
    "variant", "naive tiled mma hopper cublaslt-first cublaslt-padded cublaslt-repacked"
#define ARRAYS "arrays of {bytes:size}"

#define GEMM_SHAPE "m {m}, n {n}, k {k}"
#define CONV_LAYER "{c} to {k} channels, {h}x{w}, filter {r}x{s}"
#define EACH_LAYER                                                                                 \
    .where = {{MAIN_VARIANTS}}, .panel = "{pass}, {dtype}, batch {batch}{epilogue?, epilogue #}",  \
    .series = WHO, .category = "{name}", .y = "tflops"
#define HEADS "{heads} heads of {head_dim}{causal?, causal}"
#define SHORT_KERNELS "kernels of {work_us} \xC2\xB5s"
#define LAUNCHES                                                                                   \
    "transfer", .where = {{"test", "launch"}}, .series = "{variant}", .category = SHORT_KERNELS
#define LOADERS "transfer", .where = {{"test", "loader"}}, .series = "{config}", .x = "workers"

#define NETWORK                                                                                    \
    "{model} {pass}, {dtype}{size?, size #}{seq?, seq #}{classes?, # classes}{eager?, eager}"      \
    "{recompute?, recomputing}{pad?, padded}"
/* A user's own rows have no sweep. */
#define OWN_NETWORKS                                                                               \
    "model", NULL,                                                                                 \
        .unless = {"sweep", "networks precision knee batch train recompute accumulate decode "     \
                            "eager host confirm pad"}
#define BY_BATCH(value) .panel = NETWORK, .series = "{origin}", .x = "batch", .y = (value)
#define KNEE(value)                                                                                \
    {                                                                                              \
        {"model", "knee networks", .where = {{"model", "resnet50"}}, BY_BATCH(value)}, {           \
            OWN_NETWORKS, BY_BATCH(value)                                                          \
        }                                                                                          \
    }
#define BY_LAYER .series = "{origin}", .category = "{layer} ({op})", .y = "time_us"
#define SERVER "batch {batch}, wait {wait_us} us, streams {streams}{fallback?, fallback}"
#define RAMPS                                                                                      \
    "load-ramp", .panel = "{model}, {dtype}, tenant {tenant}", .series = SERVER,                   \
                 .x = "offered_per_s"
#define TENANTS                                                                                    \
    "load", .unless = {"sweep", "tail"}, .panel = "{model}, " SERVER, .series = "{origin}",        \
            .y = "p99_us/1000"
#define UTILS "load", .where = {{"test", "util"}}, .category = "{config}"
#define SOAKS "load-log", .where = {{"test", "soak"}}, .panel = "{model}, " SERVER, .x = "end_s"

const wg_chart wg_charts[] = {
    {"memory-pattern",
     {{"memory", "pattern", .where = {{"origin", "vendor"}, {"pattern", "copy"}}, .panel = ARRAYS,
       .series = "{origin}", .category = "copy: cudaMemcpy", .y = "gbps"},
      {"memory", "pattern", .where = {{"origin", "vendor"}, {"pattern", "write"}}, .panel = ARRAYS,
       .series = "{origin}", .category = "write: cudaMemset", .y = "gbps"},
      {"memory", "pattern", .panel = ARRAYS, .series = "{origin}", .category = "{pattern}",
       .y = "gbps"},
      {"memory", "chirp", .where = {{"dtype", "fp32"}}, .panel = ARRAYS, .series = "{origin}",
       .category = "chirp: {form}{loads? x #}", .y = "gbps"}}},
    {"memory-complex",
     {{"memory", "chirp double", .panel = "{pattern}, {dtype}, " ARRAYS, .series = "{origin}",
       .category = "{form}{loads? x #}", .y = "gbps"}}},
    {"memory-word",
     {{"memory", "word", .where = {{MAIN_VARIANTS}}, .panel = ARRAYS, .series = "{loads} in flight",
       .x = "word", .y = "gbps"}}},
    {"memory-occupancy",
     {{"memory", "occupancy", .where = {{MAIN_VARIANTS}}, .panel = ARRAYS,
       .series = "{word} bytes x {loads}", .x = "word*loads*threads", .y = "gbps"}}},
    {"memory-offset",
     {{"memory", "offset", .panel = ARRAYS, .series = WHO, .x = "offset", .y = "gbps"}}},
    {"memory-stride",
     {{"memory", "stride", .panel = ARRAYS, .series = WHO, .x = "stride", .y = "gbps"}}},
    {"memory-window",
     {{"memory", "gather scatter", .panel = ARRAYS, .series = "{pattern}", .x = "window",
       .y = "gbps"}}},
    {"memory-working-set", {{"memory", "working-set", .series = WHO, .x = "bytes", .y = "gbps"}}},
    {"memory-latency", {{"memory", "latency", .series = WHO, .x = "bytes", .y = "item_us*1000"}}},
    {"memory-banks", {{"memory", "banks", .series = WHO, .x = "stride", .y = "gbps"}}},

    {"gemm-batch",
     {{"gemm", "batch", .unless = {MINOR_GEMM_VARIANTS},
       .panel = "{dtype}, m {m} per item, n {n}, k {k}", .series = WHO, .x = "batch",
       .y = "item_us"}}},
    {"gemm-ladder",
     {{"gemm", "ladder", .panel = "{dtype}, " GEMM_SHAPE, .series = "{origin}",
       .category = "{variant}", .y = "tflops"}}},
    /* A suite measures no case twice, so the ladder holds one of the sizes. */
    {"gemm-size",
     {{"gemm", "size ladder", .unless = {MINOR_GEMM_VARIANTS}, .panel = "{dtype}", .series = WHO,
       .x = "m", .y = "tflops"}}},
    {"gemm-shapes",
     {{"gemm", "shapes", .unless = {MINOR_GEMM_VARIANTS}, .panel = "{dtype}", .series = WHO,
       .category = "{name}", .y = "tflops"}}},
    {"gemm-steps",
     {{"gemm", "step-m", .panel = "m, at n {n} and k {k}, {dtype}", .series = WHO, .x = "m",
       .y = "tflops"},
      {"gemm", "step-n", .panel = "n, at m {m} and k {k}, {dtype}", .series = WHO, .x = "n",
       .y = "tflops"},
      {"gemm", "step-k", .panel = "k, at m {m} and n {n}, {dtype}", .series = WHO, .x = "k",
       .y = "tflops"}}},
    {"gemm-grid",
     {{"gemm", "grid", .where = {{"variant", "auto"}}, .panel = "{dtype}, k {k}", .series = "{m}",
       .category = "{n}", .y = "vs_vendor"}}},

    {"conv-batch",
     {{"conv", "batch", .where = {{MAIN_VARIANTS}}, .panel = "{dtype}, " CONV_LAYER, .series = WHO,
       .x = "batch", .y = "item_us"}}},
    {"conv-batch-gradients",
     {{"conv", "batch-gradients", .where = {{MAIN_VARIANTS}},
       .panel = "{pass}, {dtype}, " CONV_LAYER, .series = WHO, .x = "batch", .y = "item_us"}}},
    {"conv-ladder",
     {{"conv", "ladder", .panel = "{dtype}, batch {batch}, " CONV_LAYER, .series = "{origin}",
       .category = "{variant}", .y = "tflops"}}},
    {"conv-resnet50", {{"conv", "resnet50", EACH_LAYER}}},
    {"conv-yolov5s", {{"conv", "yolov5s", EACH_LAYER}}},
    {"conv-groups",
     {{"conv", "groups", .where = {{MAIN_VARIANTS}}, .panel = "{pass}, {dtype}, batch {batch}",
       .series = WHO, .category = "{name}", .y = "gbps"}}},
    {"conv-channels",
     {{"conv", "step-k", .where = {{MAIN_VARIANTS}},
       .panel = "k: {pass}, c {c}, {h}x{w}, filter {r}x{s}", .series = WHO, .x = "k",
       .y = "time_us"},
      {"conv", "step-c", .where = {{MAIN_VARIANTS}},
       .panel = "c: {pass}, k {k}, {h}x{w}, filter {r}x{s}", .series = WHO, .x = "c",
       .y = "time_us"}}},

    {"attention-batch",
     {{"attention", "batch", .where = {{MAIN_VARIANTS}}, .panel = "{dtype}, {seq} tokens, " HEADS,
       .series = WHO, .x = "batch", .y = "item_us"}}},
    {"attention-ladder",
     {{"attention", "ladder", .panel = "{dtype}, batch {batch}, {seq} tokens, " HEADS,
       .series = "{origin}", .category = "{variant}", .y = "tflops"}}},
    {"attention-seq",
     {{"attention", "seq", .where = {{MAIN_VARIANTS}}, .panel = "{dtype}, " HEADS, .series = WHO,
       .x = "seq", .y = "tflops"}}},
    {"attention-steps",
     {{"attention", "step-seq", .where = {{MAIN_VARIANTS}},
       .panel = "{dtype}, batch {batch}, " HEADS, .series = WHO, .x = "seq", .y = "tflops"}}},
    {"attention-decode",
     {{"attention", "decode", .where = {{MAIN_VARIANTS}},
       .panel = "{dtype}, batch {batch}, " HEADS ", {kv_heads} KV heads", .series = WHO,
       .x = "kv_seq", .y = "gbps"}}},
    {"attention-backward",
     {{"attention", "backward", .where = {{MAIN_VARIANTS}}, .panel = "{dtype}", .series = WHO,
       .category = "{batch} x {seq} tokens, " HEADS, .y = "tflops"}}},

    /* A one-step sweep's many points would bury the others. */
    {"roofline",
     {{"gemm conv attention", NULL, .where = {{MAIN_VARIANTS}, {"cache", "cold"}},
       .unless = {"sweep", "batch batch-gradients step-c step-m step-n step-k step-seq"},
       .panel = "{dtype}", .series = "{family}: {variant}", .x = "flops/bytes", .y = "tflops"}}},

    {"model-networks",
     {{"model", "networks", .panel = "{pass}, {dtype}, batch {batch}", .series = "{origin}",
       .category = "{model}", .y = "tflops"}}},
    {"model-latency", KNEE("time_us/1000")},
    {"model-throughput", KNEE("items_per_s")},
    {"model-memory", KNEE("memory_bytes/1048576")},
    {"model-precision",
     {{"model", "precision networks",
       .where = {{"model", "resnet50 bert-base yolov4-tiny"}, {"batch", "16"}},
       .panel = "{model}, batch {batch}", .series = "{origin}", .category = "{dtype}",
       .y = "items_per_s"},
      {OWN_NETWORKS, .where = {{"batch", "1 16 64"}}, .panel = "{model} {pass}, batch {batch}",
       .series = "{origin}", .category = "{dtype}", .y = "items_per_s"}}},
    {"model-batch", {{"model", "batch", BY_BATCH("item_us")}, {OWN_NETWORKS, BY_BATCH("item_us")}}},
    {"model-layers",
     {{"layers", "networks", .where = {{"model", "resnet50"}},
       .panel = "{model}, {dtype}, batch {batch}", BY_LAYER},
      {"layers", "networks",
       .where = {{"model", "bert-base"},
                 {"layer", "layer1.query layer1.key layer1.value layer1.attention layer1.proj "
                           "layer1.norm1 layer1.fc1 layer1.fc2 layer1.norm2"}},
       .panel = "one of 12 blocks of {model}, {dtype}, batch {batch}", BY_LAYER}}},

    {"transfer-copy",
     {{"transfer", .where = {{"test", "copy"}}, .panel = "{direction}",
       .series = "{memory}, {variant}", .x = "bytes", .y = "gbps"}}},
    {"transfer-launch", {{LAUNCHES, .y = "time_us"}}},
    {"transfer-host", {{LAUNCHES, .y = "host_us"}}},
    {"transfer-gap", {{LAUNCHES, .y = "gap_us"}}},
    {"transfer-protocol",
     {{"transfer", .where = {{"test", "protocol"}}, .panel = "a copy of {bytes:size}",
       .series = "one kernel", .category = "{variant}", .y = "time_us"}}},
    {"transfer-pipeline",
     {{"transfer", .where = {{"test", "pipeline"}}, .panel = "{bytes:size} each way",
       .series = "{memory}", .x = "streams", .y = "speedup"}}},
    {"transfer-timeline",
     {{"transfer-timeline", .where = {{"streams", "1 2 4 8"}},
       .panel = "{memory}, {bytes:size}, streams: {streams}", .series = "{stage}",
       .category = "{stream}", .x = "start_us/1000", .y = "end_us/1000"}}},
    {"transfer-concurrent",
     {{"transfer", .where = {{"test", "concurrent"}}, .series = SHORT_KERNELS, .x = "streams",
       .y = "speedup"}}},
    {"transfer-loader", {{LOADERS, .y = "items_per_s"}}},
    {"transfer-idle", {{LOADERS, .y = "idle_pct"}}},
    {"transfer-peer",
     {{"transfer", .where = {{"test", "peer"}}, .panel = "copies of {bytes:size}",
       .series = "to card {target}", .category = "from card {source}", .y = "gbps"}}},
    {"transfer-parallel",
     {{"transfer", .where = {{"test", "parallel"}}, .series = "{config}",
       .category = "replicas: {workers}, cards: {gpus}", .y = "items_per_s"}}},
    {"doctor-rates",
     {{"doctor", .where = {{"check", "bandwidth gemm"}}, .series = "{check}",
       .category = "card {card}", .y = "100*value/expected"}}},

    {"load-median", {{RAMPS, .y = "p50_us/1000"}}},
    {"load-tail", {{RAMPS, .y = "p99_us/1000"}}},
    {"load-tenant",
     {{TENANTS, .where = {{"test", "serve"}, {"rate", "0"}, {"arrivals", "poisson"}},
       .category = "{tenant}, load {load_pct}%"},
      {TENANTS, .where = {{"test", "serve"}}, .category = "{tenant}, {arrivals}{rate? at #}"}}},
    {"load-util",
     {{UTILS, .series = "NVML's utilisation", .y = "util_pct", .shares_rows = true},
      {UTILS, .series = "share of the roofline", .y = "roof_pct"}}},
    {"load-soak", {{SOAKS, .series = "{phase}", .y = "p50_us/1000"}}},
    {"load-memory",
     {{SOAKS, .series = "resident on the host", .y = "host_bytes/1048576", .shares_rows = true},
      {SOAKS, .series = "in use on the card", .y = "device_bytes/1048576"}}},

    {"own-bandwidth",
     {{"own", NULL, .panel = "{family}", .series = "{variant}", .x = "bytes", .y = "gbps"}}},
    {"own-rate",
     {{"own", NULL, .panel = "{family}", .series = "{variant}", .x = "flops", .y = "tflops*1000"}}},

    {"host",
     {{"memory", "host", .panel = "memory", .series = "{variant}",
       .category = "{pattern}, {bytes:size}", .y = "gbps"},
      {"gemm", "host", .panel = "GEMM", .series = "{variant}", .category = "{m}x{n}x{k}, {dtype}",
       .y = "tflops*1000"},
      {"conv", "host", .panel = "convolution, batch x channels x height x width",
       .series = "{variant}", .category = "{batch}x{c}x{h}x{w}, filter {r}x{s}",
       .y = "tflops*1000"},
      {"attention", "host", .panel = "attention", .series = "{variant}",
       .category = "{seq} tokens{causal?, causal}", .y = "tflops*1000"}}},
};

const size_t wg_chart_count = WG_COUNT(wg_charts);
