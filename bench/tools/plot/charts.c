#include "bench/tools/plot/charts.h"

#include "warpgauge.h"

#define MICROSECONDS "\xC2\xB5s"

/* ---- Rows and labels ---- */

#define WHO "{origin}: {variant}"
#define AUTO "variant", "auto"
#define MAIN_VARIANTS "variant", "auto cublaslt cudnn"
/* By exclusion, so that a user's own variant is drawn. */
#define MINOR_VARIANTS "naive tiled mma hopper cublaslt-first cublaslt-padded cublaslt-repacked"
#define ARRAYS "arrays of {bytes:size}"
#define BANDWIDTH_BARS .series = "{origin}", .y = "gbps"
#define BY_BATCH .series = WHO, .x = "batch", .y = "item_us"
#define RUNGS .series = WHO, .category = "{variant}", .y = "tflops"

#define GEMM_SHAPE "m {m}, n {n}, k {k}"
#define CONV_LAYER "{c} to {k} channels, {h}x{w}, filter {r}x{s}"
#define EACH_LAYER                                                                                 \
    .where = {{MAIN_VARIANTS}}, .panel = "{pass}, {dtype}, batch {batch}{epilogue?, epilogue #}",  \
    .series = WHO, .category = "{name}", .y = "tflops"
#define HEADS "{heads} heads of {head_dim}{causal?, causal}"
#define SUSTAINED_GEMM(sweeps)                                                                     \
    "gemm", sweeps, .where = {{MAIN_VARIANTS}, {"dtype", "bf16 fp16"}},                            \
                    .panel = "{dtype}, " GEMM_SHAPE, .series = WHO, .category = "{mode}",          \
                    .y = "tflops"
#define CUBES(sweeps)                                                                              \
    "gemm", sweeps, .unless = {"variant", MINOR_VARIANTS}, .panel = "{dtype}", .series = WHO,      \
                    .x = "m", .y = "tflops"
#define MIXED_LENGTHS .panel = "{dtype}, batch {batch}, " HEADS, .series = WHO, .y = "time_us"
#define FIRST_CHOICES .series = WHO, .category = "{name}", .y = "1/vs_vendor"

#define NETWORK                                                                                    \
    "{model} {pass}, {dtype}{size?, size #}{width?, width #}{seq?, seq #}{classes?, # classes}"    \
    "{eager?, eager}{recompute?, recomputing}"
/* A user's own rows have no sweep. */
#define OWN_NETWORKS                                                                               \
    "model", NULL,                                                                                 \
        .unless = {"sweep", "networks precision knee batch train recompute accumulate decode "     \
                            "eager host confirm pad"}
#define NETWORK_BY_BATCH(what, value)                                                              \
    .panel = what NETWORK, .series = "{origin}{pad?, padded}", .x = "batch", .y = (value)
#define ITEM_TIMES NETWORK_BY_BATCH("", "item_us")
#define KNEE(...)                                                                                  \
    {__VA_ARGS__, NETWORK_BY_BATCH("Throughput: ", "items_per_s"), .shares_rows = true},           \
        {__VA_ARGS__, NETWORK_BY_BATCH("Latency: ", "time_us/1000"), .shares_rows = true}, {       \
        __VA_ARGS__, NETWORK_BY_BATCH("Memory: ", "memory_bytes/1048576")                          \
    }
#define TRAINING(what, value)                                                                      \
    "model", "train recompute accumulate",                                                         \
        .panel = what ": {model}", .series = "{origin}",                                           \
        .category = "{dtype}, {accumulate} x {batch}{recompute?, recomputing}", .y = (value)
#define PLAIN_STEP                                                                                 \
    {"dtype", "fp16"}, {"recompute", "0"}, {                                                       \
        "accumulate", "1"                                                                          \
    }
#define BY_LAYER .series = "{origin}", .category = "{layer} ({op})", .y = "time_us"

#define LAUNCHES(what, value)                                                                      \
    "transfer", .where = {{"test", "launch"}}, .panel = (what), .series = "{variant}",             \
                .category = "kernels of {work_us} " MICROSECONDS, .y = (value)
#define LOADERS(what, value)                                                                       \
    "transfer", .where = {{"test", "loader"}}, .panel = (what), .series = "{config}",              \
                .x = "workers", .y = (value)
#define SERVER "batch {batch}, wait {wait_us} us, streams {streams}{fallback?, fallback}"
#define RAMPS(what, value)                                                                         \
    "load-ramp", .panel = what ": {model}, {dtype}, tenant {tenant}", .series = SERVER,            \
                 .x = "offered_per_s", .y = (value)
#define TENANT_BARS(what, value)                                                                   \
    "load", .unless = {"sweep", "tail"}, .panel = what ": {model}, " SERVER,                       \
            .category = "{tenant}", .y = (value)
#define TENANTS(...)                                                                               \
    {TENANT_BARS("P50", "time_us/1000"), __VA_ARGS__, .shares_rows = true}, {                      \
        TENANT_BARS("P99", "p99_us/1000"), __VA_ARGS__                                             \
    }
#define UTILS "load", .where = {{"test", "util"}}, .category = "{config}"
#define SOAKS(what, value)                                                                         \
    "load-log", .where = {{"test", "soak"}}, .panel = what ": {model}, " SERVER, .x = "end_s",     \
                .y = (value)

/* ---- Clauses ---- */

#define ROOFLINE_SHARE .formula = "100*floor_us/time_us"
#define AGAINST_VENDOR                                                                             \
    "ours runs at <mean ratio> the vendor's speed on average, and <ratio> at worst",               \
        WG_PICK_LOWEST, .of = {{AUTO}}, .formula = "vs_vendor"
#define BEST(unit) "the best case runs at <value> " unit, .is_fallback = true
#define BATCH_CLAUSES                                                                              \
    {.text = "multiples of 8 take <multiples> their neighbours' time per item"},                   \
        {"the worst step, from batch <base x> to {batch}, is <change> ({variant}{pass?, #})",      \
         .base = WG_OVER_PREVIOUS},                                                                \
    {                                                                                              \
        "time per item is lowest at batch {batch}: <value> " MICROSECONDS, WG_PICK_LOWEST,         \
            .is_fallback = true                                                                    \
    }
#define TIMES "the cases take <values> " MICROSECONDS, .is_fallback = true
#define INT4_OVER_VENDOR WG_OVER_SAME_X, .of = {{"weights", "int4"}}, .over = {{"origin", "vendor"}}
#define SKEWED_OVER_EVEN(...)                                                                      \
    .base = WG_OVER_SAME_CURVE, .of = {{"routing", "skewed"}, {__VA_ARGS__}},                      \
    .over = {{"routing", "even"}}
#define OFF_A_MULTIPLE WG_PICK_LOWEST, WG_OVER_MULTIPLE

const wg_chart wg_charts[] = {
    {"model-batch",
     {{"from batch 32 to 34, YOLOv5s's training time per image changes by <change> ({origin})",
       .base = WG_OVER_SAME_CURVE, .of = {{"model", "yolov5s"}, {"pass", "train"}, {"batch", "34"}},
       .over = {{"batch", "32"}}},
      {"padding {model}'s channels changes its time at 32 by <change>", .base = WG_OVER_SAME_PANEL,
       .of = {{"pad", "1"}, {"variant", "vendor"}, {"batch", "32"}},
       .over = {{"variant", "vendor"}, {"batch", "32"}}},
      {"the worst step, {model} from <base x> to {batch}, is <change> ({origin})",
       .base = WG_OVER_PREVIOUS},
      {"{model} is fastest per item at batch {batch}: <value> " MICROSECONDS, WG_PICK_LOWEST,
       .is_fallback = true}},
     {{"model", "batch pad", .where = {{"pass", "train"}}, ITEM_TIMES},
      {"model", "batch pad", ITEM_TIMES},
      {OWN_NETWORKS, ITEM_TIMES}}},
    {"gemm-batch",
     {BATCH_CLAUSES},
     {{"gemm", "batch", .unless = {"variant", MINOR_VARIANTS " cublas"},
       .panel = "{dtype}, m {m} per item, n {n}, k {k}", BY_BATCH}}},
    {"conv-batch",
     {BATCH_CLAUSES},
     {{"conv", "batch batch-gradients", .where = {{MAIN_VARIANTS}},
       .panel = "{pass}, {dtype}, " CONV_LAYER, BY_BATCH}}},
    {"attention-batch",
     {BATCH_CLAUSES},
     {{"attention", "batch", .where = {{MAIN_VARIANTS}}, .panel = "{dtype}, {seq} tokens, " HEADS,
       BY_BATCH}}},

    {"memory-pattern",
     {{"coalesced patterns reach <values>% of peak DRAM bandwidth",
       .of = {{AUTO}, {"bound", "memory"}}, ROOFLINE_SHARE},
      {"our copy runs at <ratio> cudaMemcpy's speed", .of = {{AUTO}, {"pattern", "copy"}},
       .formula = "vs_vendor"},
      {BEST("GB/s")}},
     {{"memory", "pattern", .panel = ARRAYS, .category = "{pattern}, {origin}", BANDWIDTH_BARS},
      {"memory", "chirp", .where = {{"form", "any"}}, .panel = ARRAYS,
       .category = "chirp in {dtype}, {origin}", BANDWIDTH_BARS}}},
    {"memory-sectors",
     {{"a strided copy that uses <x>% of what it fetches runs at <value> GB/s", WG_PICK_LOWEST,
       .of = {{"pattern", "stride"}}},
      {"{pattern} uses <x>% of what it fetches, and runs at <value> GB/s", .x_at_most = 25},
      {BEST("GB/s")}},
     {{"memory", .where = {{"cache", "cold"}, {"origin", "ours user vendor"}},
       .unless = {"pattern", "banks chase reread"}, .series = "{pattern}", .x = "used_pct",
       .y = "gbps"}}},
    {"memory-complex",
     {{"with one load in flight, whole words run at <ratios> the shuffle's speed",
       .base = WG_OVER_SAME_CURVE, .of = {{"form", "word"}, {"loads", "1"}},
       .over = {{"form", "shuffle"}}},
      {"with four, <ratios>", .base = WG_OVER_SAME_CURVE, .of = {{"form", "word"}, {"loads", "4"}},
       .over = {{"form", "shuffle"}}, .is_continuation = true},
      {"two scalars run at <ratios> a whole word's speed", .base = WG_OVER_SAME_CURVE,
       .of = {{"form", "scalars"}}, .over = {{"form", "word"}}},
      {BEST("GB/s")}},
     {{"memory", "chirp double", .unless = {"form", "any"}, .panel = "{pattern}, {dtype}, " ARRAYS,
       .series = "loads in flight: {loads}",
       .category = "{form}{predicted_sectors?, #}{predicted_sectors? sectors}", .y = "gbps"}}},
    {"memory-occupancy",
     {{"a copy first reaches 90% of its best with <size> in flight per SM", WG_PICK_KNEE,
       WG_OVER_HIGHEST, .of = {{"sweep", "occupancy"}}},
      {"with <size> it runs at <value> GB/s", WG_PICK_LOWEST, .of = {{"sweep", "occupancy"}},
       .is_continuation = true},
      {BEST("GB/s")}},
     {{"memory", "word", .where = {{MAIN_VARIANTS}}, .panel = "more loads per thread, " ARRAYS,
       .series = "{word}-byte words", .x = "word*loads", .y = "gbps"},
      {"memory", "occupancy", .where = {{MAIN_VARIANTS}}, .panel = "more threads, " ARRAYS,
       .series = "{word}-byte words", .x = "word*loads*threads", .y = "gbps"}}},
    {"memory-stride",
     {{"a stride of {stride} keeps <percent> of the bandwidth", WG_PICK_LOWEST, WG_OVER_FIRST,
       .of = {{"pattern", "stride"}}},
      {"an offset keeps <percent> or more", WG_PICK_LOWEST, WG_OVER_FIRST,
       .of = {{"pattern", "offset"}}},
      {"a {pattern} keeps as little as <percent>", WG_PICK_LOWEST, WG_OVER_FIRST,
       .of = {{"pattern", "gather scatter"}}},
      {BEST("GB/s")}},
     {{"memory", "stride", .panel = "strided reads, " ARRAYS, .series = "{pattern}", .x = "stride",
       .y = "gbps"},
      {"memory", "offset", .panel = "shifted reads, " ARRAYS, .series = "{pattern}", .x = "offset",
       .y = "gbps"},
      {"memory", "gather scatter", .panel = "shuffled addresses, " ARRAYS, .series = "{pattern}",
       .x = "window", .y = "gbps"}}},
    {"memory-ladder",
     {{"updating all of {fields} fields, SoA is <ratio> as fast as AoS", .base = WG_OVER_SAME_CURVE,
       .of = {{"sweep", "fields"}, {"form", "soa"}}, .over = {{"form", "aos"}}},
      {"updating one of {fields} fields, SoA is <ratio> as fast as AoS", .base = WG_OVER_SAME_CURVE,
       .of = {{"used_fields", "1"}, {"form", "soa"}},
       .over = {{"used_fields", "1"}, {"form", "aos"}}},
      {"a padded tile transposes at <ratios> the direct kernel's speed", .base = WG_OVER_SAME_CURVE,
       .of = {{"form", "padded"}}, .over = {{"form", "direct"}}},
      {BEST("GB/s")}},
     {{"memory", "fields", .panel = "updating all of {fields} fields", .category = "{form}",
       BANDWIDTH_BARS},
      {"memory", "used-fields", .panel = "updating some of {fields} fields",
       .category = "{used_fields} used, {form}", BANDWIDTH_BARS},
      {"memory", "transpose", .panel = "transpose, rows of {row_length}", .category = "{form}",
       BANDWIDTH_BARS},
      {"memory", "histogram", .panel = "histogram{skew?, #}{skew?% in one bin}",
       .category = "{form}", BANDWIDTH_BARS},
      {"memory", "async-copy", .panel = "copy", .category = "{form}", BANDWIDTH_BARS}}},
    {"memory-rows",
     {{"row reductions reach <mean value>% of peak DRAM bandwidth on average, and <value>% at "
       "worst",
       WG_PICK_LOWEST, .of = {{"sweep", "row-length"}, {"bound", "memory"}}, ROOFLINE_SHARE},
      {"a row held on chip runs at <ratios> the speed of several passes",
       .base = WG_OVER_SAME_CURVE, .of = {{"form", "on-chip"}}, .over = {{"form", "multipass"}}},
      {BEST("GB/s")}},
     {{"memory", "row-forms", .panel = "{pattern}, {dtype}, rows of {row_length}",
       .category = "{form}", BANDWIDTH_BARS},
      {"memory", "row-length", .panel = "{pattern}, {dtype}, by row length",
       .category = "{row_length}", BANDWIDTH_BARS}}},
    {"memory-banks",
     {{"at a stride of {stride}, shared memory keeps <percent> of its best bandwidth",
       WG_PICK_LOWEST, .base = WG_OVER_HIGHEST},
      {BEST("GB/s")}},
     {{"memory", "banks", .series = WHO, .x = "stride", .y = "gbps"}}},
    {"memory-working-set",
     {{"a working set of <size> is read <ratio> as fast as the largest", .base = WG_OVER_LAST,
       .y = "gbps"},
      {"a load takes <values> ns", .y = "item_us*1000"},
      {BEST("GB/s")}},
     {{"memory", "working-set", .panel = "repeated reads", .series = WHO, .x = "bytes",
       .y = "gbps"},
      {"memory", "latency", .panel = "pointer chase", .series = WHO, .x = "bytes",
       .y = "item_us*1000"}}},

    {"gemm-steps",
     {{"one step off a multiple of 8, the vendor keeps <percent> of its rate at worst",
       OFF_A_MULTIPLE, .of = {{"variant", "cublaslt cudnn"}}},
      {"ours keeps <percent> at worst", OFF_A_MULTIPLE, .of = {{AUTO}}, .is_continuation = true},
      {BEST("TFLOP/s")}},
     {{"gemm", "step-m", .unless = {"variant", "cublas"}, .panel = "GEMM, n {n}, k {k}, {dtype}",
       .series = WHO, .x = "m", .y = "tflops"},
      {"gemm", "step-n", .unless = {"variant", "cublas"}, .panel = "GEMM, m {m}, k {k}, {dtype}",
       .series = WHO, .x = "n", .y = "tflops"},
      {"gemm", "step-k", .unless = {"variant", "cublas"}, .panel = "GEMM, m {m}, n {n}, {dtype}",
       .series = WHO, .x = "k", .y = "tflops"},
      {"conv", "step-k", .where = {{MAIN_VARIANTS}},
       .panel = "conv {pass}, c {c}, {h}x{w}, filter {r}x{s}", .series = WHO, .x = "k",
       .y = "tflops"},
      {"conv", "step-c", .where = {{MAIN_VARIANTS}},
       .panel = "conv {pass}, k {k}, {h}x{w}, filter {r}x{s}", .series = WHO, .x = "c",
       .y = "tflops"}}},
    {"gemm-int4",
     {{"our 4-bit GEMM takes <ratio> the time of the vendor's 16-bit one at {m} tokens",
       WG_PICK_LOWEST, INT4_OVER_VENDOR},
      {"<ratio> at {m}", WG_PICK_LAST, INT4_OVER_VENDOR, .is_continuation = true},
      {TIMES}},
     {{"gemm", "int4", .where = {{"weights", "int4"}}, .panel = "{dtype}, n {n}, k {k}",
       .series = WHO ", 4-bit", .x = "m", .y = "time_us"},
      {"gemm", "int4", .unless = {"variant", "cublas"}, .panel = "{dtype}, n {n}, k {k}",
       .series = WHO ", 16-bit", .x = "m", .y = "time_us"}}},
    {"gemm-routing",
     {{"skewed routing takes <ratios> the time of even routing in our kernel",
       SKEWED_OVER_EVEN(AUTO)},
      {"<ratios> in the vendor's", SKEWED_OVER_EVEN("origin", "vendor"), .is_continuation = true},
      {TIMES}},
     {{"gemm", "routing", .panel = "{m} rows on {experts} experts, n {n}, k {k}", .series = WHO,
       .category = "{routing}", .y = "time_us"}}},
    {"attention-padding",
     {{"packed, sequences of {min_seq} to {kv_seq} tokens take <percent> of the padded batch's "
       "time ({variant})",
       WG_PICK_LOWEST, WG_OVER_SAME_CURVE, .over = {{"min_seq", "0"}}},
      {TIMES}},
     {{"attention", "min-seq", .where = {{MAIN_VARIANTS}, {"min_seq", "0"}}, MIXED_LENGTHS,
       .category = "padded to {kv_seq}"},
      {"attention", "min-seq", .where = {{MAIN_VARIANTS}}, MIXED_LENGTHS,
       .category = "packed, {min_seq} to {kv_seq}"}}},
    {"gemm-sustained",
     {{"under sustained load, a GEMM keeps <percent> of its burst rate at worst", WG_PICK_LOWEST,
       WG_OVER_SAME_CURVE, .of = {{"mode", "sustained"}}, .over = {{"mode", "burst"}}},
      {"the SMs then run at <values> MHz", .of = {{"mode", "sustained"}}, .formula = "sm_mhz",
       .is_continuation = true},
      {BEST("TFLOP/s")}},
     {{SUSTAINED_GEMM("ladder"), .is_context = true}, {SUSTAINED_GEMM("sustained")}}},
    {"autotune",
     {{.text = "autotuning makes the vendor <mean ratio> as fast on average, and <ratio> at most"}},
     {{"conv", "autotune", .where = {{"variant", "cudnn-first"}},
       .panel = "conv {pass}, {dtype}, batch {batch}", FIRST_CHOICES},
      {"gemm", "autotune", .where = {{"variant", "cublaslt-first"}}, .panel = "GEMM, {dtype}",
       FIRST_CHOICES}}},
    {"ladder",
     {{"tuned kernels run <ratios> as fast as the naive ones", .base = WG_OVER_SAME_PANEL,
       .of = {{AUTO}}, .over = {{"variant", "naive"}}},
      {"ours runs at <ratios> the vendor's speed", .of = {{AUTO}}, .formula = "vs_vendor"},
      {BEST("TFLOP/s")}},
     {{"gemm", "ladder", .panel = "GEMM, {dtype}, " GEMM_SHAPE, RUNGS},
      {"conv", "ladder", .panel = "conv, {dtype}, batch {batch}, " CONV_LAYER, RUNGS},
      {"attention", "ladder", .panel = "attention, {dtype}, batch {batch}, {seq} tokens, " HEADS,
       RUNGS}}},
    /* A suite measures no case twice, so other sweeps hold one of the sizes. */
    {"gemm-size",
     {{AGAINST_VENDOR}, {BEST("TFLOP/s")}},
     {{CUBES("size")}, {CUBES("ladder types"), .is_context = true}}},
    {"gemm-shapes",
     {{AGAINST_VENDOR}, {BEST("TFLOP/s")}},
     {{"gemm", "shapes", .unless = {"variant", MINOR_VARIANTS}, .panel = "{dtype}", .series = WHO,
       .category = "{name}", .y = "tflops"}}},
    {"gemm-grid",
     {{AGAINST_VENDOR}},
     {{"gemm", "grid", .where = {{AUTO}}, .panel = "{dtype}, k {k}", .series = "{m}",
       .category = "{n}", .y = "vs_vendor"}}},
    {"conv-resnet50", {{AGAINST_VENDOR}, {BEST("TFLOP/s")}}, {{"conv", "resnet50", EACH_LAYER}}},
    {"conv-yolov5s", {{AGAINST_VENDOR}, {BEST("TFLOP/s")}}, {{"conv", "yolov5s", EACH_LAYER}}},
    {"conv-groups",
     {{AGAINST_VENDOR}, {BEST("GB/s")}},
     {{"conv", "groups", .where = {{MAIN_VARIANTS}}, .panel = "{pass}, {dtype}, batch {batch}",
       .series = WHO, .category = "{name}", .y = "gbps"}}},
    {"attention-seq",
     {{AGAINST_VENDOR}, {BEST("TFLOP/s")}},
     {{"attention", "seq", .where = {{MAIN_VARIANTS}}, .panel = "{dtype}, " HEADS, .series = WHO,
       .x = "seq", .y = "tflops"}}},
    {"attention-steps",
     {{"the worst step, from <base x> to {seq} tokens, changes the rate by <change> ({variant})",
       WG_PICK_LOWEST, .base = WG_OVER_PREVIOUS},
      {BEST("TFLOP/s")}},
     {{"attention", "step-seq", .where = {{MAIN_VARIANTS}},
       .panel = "{dtype}, batch {batch}, " HEADS, .series = WHO, .x = "seq", .y = "tflops"}}},
    {"attention-decode",
     {{.text = "decoding reads its KV cache at up to <value> GB/s"}, {AGAINST_VENDOR}},
     {{"attention", "decode", .where = {{MAIN_VARIANTS}},
       .panel = "{dtype}, batch {batch}, " HEADS ", {kv_heads} KV heads", .series = WHO,
       .x = "kv_seq", .y = "gbps"}}},
    {"attention-backward",
     {{AGAINST_VENDOR}, {BEST("TFLOP/s")}},
     {{"attention", "backward", .where = {{MAIN_VARIANTS}}, .panel = "{dtype}", .series = WHO,
       .category = "{batch} x {seq} tokens, " HEADS, .y = "tflops"}}},
    /* A one-step sweep's many points would bury the others. */
    {"roofline",
     {{"cases reach <mean value>% of the roofline on average, and <value>% at best",
       ROOFLINE_SHARE},
      {BEST("TFLOP/s")}},
     {{"gemm conv attention", NULL, .where = {{MAIN_VARIANTS}, {"cache", "cold"}},
       .unless = {"sweep", "batch batch-gradients step-c step-m step-n step-k step-seq"},
       .panel = "{dtype}", .series = "{family}: {variant}", .x = "flops/bytes", .y = "tflops"}}},

    {"model-precision",
     {{"networks run <ratios> as fast in fp16 as in fp32", .base = WG_OVER_SAME_CURVE,
       .of = {{"dtype", "fp16"}}, .over = {{"dtype", "fp32"}}},
      {"fp16 is <ratios> as fast as tf32", .base = WG_OVER_SAME_CURVE, .of = {{"dtype", "fp16"}},
       .over = {{"dtype", "tf32"}}},
      {"int8 is <ratios> as fast as fp16", .base = WG_OVER_SAME_CURVE, .of = {{"dtype", "int8"}},
       .over = {{"dtype", "fp16"}}},
      {"{model} runs at up to <value> items per second, in {dtype}", .is_fallback = true}},
     {{"model", "precision networks",
       .where = {{"model", "resnet50 bert-base yolov4-tiny"}, {"batch", "16"}},
       .panel = "{model}, batch {batch}", .series = "{origin}", .category = "{dtype}",
       .y = "items_per_s"},
      {OWN_NETWORKS, .where = {{"batch", "1 16 64"}}, .panel = "{model} {pass}, batch {batch}",
       .series = "{origin}", .category = "{dtype}", .y = "items_per_s"}}},
    {"model-throughput",
     {{"{model} first reaches 90% of its best throughput at batch {batch}", WG_PICK_KNEE,
       WG_OVER_HIGHEST, .y = "items_per_s"},
      {"a pass of {model} takes <ratio> as long at {batch} as at <base x>", .base = WG_OVER_FIRST,
       .y = "time_us/1000"},
      {"{model} runs at <value> items per second", .y = "items_per_s", .is_fallback = true}},
     {KNEE("model", "knee networks", .where = {{"model", "resnet50"}}), KNEE(OWN_NETWORKS)}},
    {"model-training",
     {{"a step in fp16 needs <ratios> the memory of one in 32 bits", .base = WG_OVER_SAME_CURVE,
       .of = {PLAIN_STEP}, .over = {{"dtype", "tf32 fp32"}}, .y = "memory_bytes/1073741824"},
      {"recomputing needs <ratios> the memory", .base = WG_OVER_SAME_CURVE,
       .of = {{"recompute", "1"}}, .over = {PLAIN_STEP}, .y = "memory_bytes/1073741824"},
      {"recomputing takes <ratios> the time", .base = WG_OVER_SAME_CURVE,
       .of = {{"recompute", "1"}}, .over = {PLAIN_STEP}, .y = "time_us/1000"},
      {"accumulating gradients takes <ratios> the time", .base = WG_OVER_SAME_CURVE,
       .of = {{"sweep", "accumulate"}}, .over = {PLAIN_STEP}, .y = "time_us/1000"},
      {"a training step takes <values> ms", .y = "time_us/1000", .is_fallback = true}},
     {{TRAINING("Time", "time_us/1000"), .shares_rows = true},
      {TRAINING("Memory", "memory_bytes/1073741824")}}},
    {"model-networks",
     {{"whole networks run at <ratios> the vendor's speed on our kernels", .of = {{AUTO}},
       .y = "tflops", .formula = "vs_vendor"},
      {"{model}'s {layer} is the slowest layer, at <value> " MICROSECONDS " ({origin})",
       .y = "time_us"},
      {BEST("TFLOP/s")}},
     {{"model", "networks", .panel = "whole networks: {pass}, {dtype}, batch {batch}",
       .series = "{origin}", .category = "{model}", .y = "tflops"},
      {"layers", "networks",
       .where = {{"model", "bert-base"},
                 {"layer", "layer1.query layer1.key layer1.value layer1.attention layer1.proj "
                           "layer1.norm1 layer1.fc1 layer1.fc2 layer1.norm2"}},
       .panel = "one of 12 blocks of {model}, {dtype}, batch {batch}", BY_LAYER},
      {"layers", "networks", .where = {{"model", "resnet50"}},
       .panel = "layers of {model}, {dtype}, batch {batch}", BY_LAYER}}},

    {"transfer-copy",
     {{"pinned memory copies to the card at up to <value> GB/s",
       .of = {{"memory", "pinned"}, {"direction", "h2d"}}},
      {"pageable memory at up to <value> GB/s",
       .of = {{"memory", "pageable"}, {"direction", "h2d"}}, .is_continuation = true},
      {BEST("GB/s")}},
     {{"transfer", .where = {{"test", "copy"}}, .panel = "{direction}",
       .series = "{memory}, {variant}", .x = "bytes", .y = "gbps"}}},
    {"transfer-launch",
     {{"a plain launch of an empty kernel takes <value> " MICROSECONDS,
       .of = {{"variant", "plain"}, {"work_us", "0"}}, .y = "time_us"},
      {"one in a graph takes <value> " MICROSECONDS, .of = {{"variant", "graph"}, {"work_us", "0"}},
       .y = "time_us", .is_continuation = true},
      {"a launch takes <values> " MICROSECONDS, .y = "time_us", .is_fallback = true}},
     {{LAUNCHES("The GPU's idle share", "idle_pct"), .shares_rows = true},
      {LAUNCHES("A launch's whole time", "time_us"), .shares_rows = true},
      {LAUNCHES("The host's time for a launch", "host_us"), .shares_rows = true},
      {LAUNCHES("The gap between kernels", "gap_us")}}},
    {"transfer-protocol",
     {{"timed by {variant}, a copy of {bytes:size} reads <ratio> as long as in a graph",
       .base = WG_OVER_SAME_CURVE, .over = {{"variant", "graph-cold"}}},
      {"the protocols read <values> " MICROSECONDS, .is_fallback = true}},
     {{"transfer", .where = {{"test", "protocol"}}, .panel = "a copy of {bytes:size}",
       .series = "one kernel", .category = "{variant}", .y = "time_us"}}},
    {"transfer-pipeline",
     {{"streams make a pipeline up to <ratio> as fast with pinned memory",
       .of = {{"test", "pipeline"}, {"memory", "pinned"}}},
      {"up to <ratio> with pageable memory", .of = {{"test", "pipeline"}, {"memory", "pageable"}},
       .is_continuation = true},
      {"streams give up to <ratio> the speed of one", .is_fallback = true}},
     {{"transfer", .where = {{"test", "pipeline"}},
       .panel = "copy in, compute and copy out, {bytes:size}", .series = "{memory}", .x = "streams",
       .y = "speedup"},
      {"transfer", .where = {{"test", "concurrent"}}, .panel = "small kernels side by side",
       .series = "kernels of {work_us} " MICROSECONDS, .x = "streams", .y = "speedup"}}},
    {"transfer-timeline",
     {{"on 1 stream, {bytes:size} of pinned memory takes <value> ms",
       .of = {{"memory", "pinned"}, {"streams", "1"}}},
      {"on 4 streams, {bytes:size} takes <value> ms",
       .of = {{"memory", "pinned"}, {"streams", "4"}}},
      {"the last chunk ends after <value> ms", .is_fallback = true}},
     {{"transfer-timeline", .where = {{"streams", "1 2 4 8"}},
       .panel = "{memory}, {bytes:size}, streams: {streams}", .series = "{stage}",
       .category = "{stream}", .x = "start_us/1000", .y = "end_us/1000"}}},
    {"transfer-loader",
     {{"throughput first reaches 90% of its best with a thread count of {workers}", WG_PICK_KNEE,
       WG_OVER_HIGHEST, .y = "items_per_s"},
      {"with {workers}, the GPU is <value>% idle", .y = "idle_pct", .is_continuation = true}},
     {{LOADERS("Throughput", "items_per_s"), .shares_rows = true},
      {LOADERS("The GPU's idle share", "idle_pct")}}},
    {"transfer-parallel",
     {{"{workers} replicas give <ratio> the throughput of one (cards: {gpus})", WG_PICK_LAST,
       WG_OVER_SAME_CURVE, .of = {{"workers", "2 3 4 5 6 7 8"}}, .over = {{"workers", "1"}},
       .y = "items_per_s"},
      {"card {source} copies to card {target} at <value> GB/s", WG_PICK_LOWEST, .y = "gbps",
       .is_fallback = true},
      {BEST("items per second")}},
     {{"transfer", .where = {{"test", "parallel"}}, .panel = "replicas of {config}",
       .series = "measured", .category = "replicas: {workers}, cards: {gpus}", .y = "items_per_s"},
      {"transfer", .where = {{"test", "peer"}}, .panel = "copies of {bytes:size}",
       .series = "measured", .category = "card {source} to card {target}", .y = "gbps"}}},
    {"doctor-rates",
     {{"a copy reaches <values>% of peak DRAM bandwidth", .of = {{"check", "bandwidth"}}},
      {"a GEMM reaches <values>% of the dense peak", .of = {{"check", "gemm"}}},
      {"the GPU multiplies <ratios> as fast as the CPU", .of = {{"check", "cpu-gpu"}}}},
     {{"doctor", .where = {{"check", "bandwidth gemm"}}, .panel = "Against the card's ceilings",
       .series = "{check}", .category = "card {card}", .y = "100*value/expected"},
      {"doctor", .where = {{"check", "cpu-gpu"}}, .panel = "Against the CPU, in an fp32 GEMM",
       .series = "{check}", .category = "card {card}", .y = "value"}}},

    {"load-tail",
     {{"P99 is <ratios> the median latency", .y = "p99_us/1000", .formula = "p99_us/p50_us"},
      {"batches of up to {batch} serve <value> requests per second", .formula = "served_per_s"},
      {"the median latency is <values> ms", .is_fallback = true}},
     {{RAMPS("P50", "p50_us/1000"), .shares_rows = true}, {RAMPS("P99", "p99_us/1000")}}},
    {"load-tenant",
     {{"the worst co-tenant, {tenant}, makes the median latency <ratio> as long",
       .base = WG_OVER_SAME_CURVE, .over = {{"tenant", "none"}}, .y = "time_us/1000"},
      {"P99 is up to <ratio> as long ({tenant})", .base = WG_OVER_SAME_CURVE,
       .over = {{"tenant", "none"}}, .y = "p99_us/1000"},
      {"the median latency is <values> ms", .y = "time_us/1000", .is_fallback = true}},
     {TENANTS(.where = {{"test", "serve"}, {"rate", "0"}, {"arrivals", "poisson"}},
              .series = "load {load_pct}%"),
      TENANTS(.where = {{"test", "serve"}}, .series = "{arrivals}{rate? at #}")}},
    {"load-util",
     {{"the least busy load, {config}, reaches <value>% of the roofline", WG_PICK_LOWEST,
       .y = "roof_pct"},
      {"NVML reports a utilisation of <values>%", .y = "util_pct"}},
     {{UTILS, .series = "NVML's utilisation", .y = "util_pct", .shares_rows = true},
      {UTILS, .series = "share of the roofline", .y = "roof_pct"}}},
    {"load-soak",
     {{"through the soak, the median latency is <values> ms", .y = "p50_us/1000"},
      {"the card holds <values> MiB", .y = "device_bytes/1048576"}},
     {{SOAKS("Latency", "p50_us/1000"), .series = "{phase}", .shares_rows = true},
      {SOAKS("Memory", "host_bytes/1048576"), .series = "resident on the host",
       .shares_rows = true},
      {SOAKS("Memory", "device_bytes/1048576"), .series = "in use on the card"}}},

    {"own-bandwidth",
     {{.text = "{variant} reaches the most, <value> GB/s, at <size>"}},
     {{"own", NULL, .panel = "{family}", .series = "{variant}", .x = "bytes", .y = "gbps"}}},
    {"own-rate",
     {{.text = "{variant} reaches the most, <value> GFLOP/s"}},
     {{"own", NULL, .panel = "{family}", .series = "{variant}", .x = "flops", .y = "tflops*1000"}}},
    {"host",
     {{"the CPU moves up to <value> GB/s", .y = "gbps"},
      {"the CPU computes at up to <value> GFLOP/s", .y = "tflops*1000"}},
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
