/* warpgauge-attention: its suites. No two sweeps of a suite share a case. */
#include "kernels/attention/attention.h"
#include "harness/cli/main.h"

enum { LONG = WG_STANDARD | WG_FULL };

/* The `seq` sweep holds 16K tokens and a model width of 2048 throughout. */
#define NARROW(batch, seq) "--batch " #batch " --seq " #seq " --heads 32 --head-dim 64 --causal 0,1"
#define WIDE(batch, seq) "--batch " #batch " --seq " #seq " --heads 16 --head-dim 128 --causal 0,1"

#define LADDER " --heads 16 --head-dim 128 --variant naive,tiled,mma,hopper,auto,cudnn"
#define BERT_LAYER "--heads 12 --seq 128 --head-dim 64"
#define STEPS "--batch 32 --heads 12 --seq 240:272 --head-dim 64"
#define CACHES "--heads 32 --kv-heads 8 --seq 1 --head-dim 128"

#define SHAPE(batch, heads, seq, head_dim)                                                         \
    "--batch " #batch " --heads " #heads " --seq " #seq " --head-dim " #head_dim
#define BACKWARD " --pass bwd"
#define CAUSAL " --causal 1"

static const wg_sweep SWEEPS[] = {
    {"ladder", WG_QUICK, "--batch 1 --seq 1024" LADDER " --tune 2", NULL},
    {"ladder", LONG, "--batch 1 --seq 4096" LADDER, NULL},

    {"batch", WG_QUICK, BERT_LAYER " --batch 1,16,32,64 --tune 2", NULL},
    {"batch", WG_STANDARD, BERT_LAYER " --batch 1:64 --tune 3", NULL},
    {"batch", WG_FULL, BERT_LAYER " --batch 1:64", NULL},

    {"seq", WG_QUICK, WIDE(16, 1024) " --tune 2", NULL},
    {"seq", WG_QUICK, WIDE(4, 4096) " --tune 2", NULL},
    {"seq", LONG, NARROW(32, 512), NULL},
    {"seq", LONG, NARROW(16, 1024), NULL},
    {"seq", WG_FULL, NARROW(8, 2048), NULL},
    {"seq", LONG, NARROW(4, 4096), NULL},
    {"seq", WG_FULL, NARROW(2, 8192), NULL},
    {"seq", LONG, NARROW(1, 16384), NULL},
    {"seq", LONG, WIDE(32, 512), NULL},
    {"seq", LONG, WIDE(16, 1024), NULL},
    {"seq", WG_FULL, WIDE(8, 2048), NULL},
    {"seq", LONG, WIDE(4, 4096), NULL},
    {"seq", WG_FULL, WIDE(2, 8192), NULL},
    {"seq", LONG, WIDE(1, 16384), NULL},

    {"step-seq", WG_FULL, STEPS, NULL},
    {"decode", WG_FULL, CACHES " --batch 1 --kv-seq 512:128K:x2", NULL},
    {"decode", WG_FULL, CACHES " --batch 16,64 --kv-seq 512:32K:x2", NULL},

    {"backward", WG_FULL, SHAPE(4, 32, 4096, 64) BACKWARD, NULL},
    {"backward", WG_FULL, SHAPE(4, 32, 4096, 64) CAUSAL BACKWARD, NULL},
    {"backward", WG_FULL, SHAPE(4, 16, 4096, 128) BACKWARD, NULL},
    {"backward", WG_FULL, SHAPE(4, 16, 4096, 128) CAUSAL BACKWARD, NULL},
    {"backward", WG_FULL, SHAPE(16, 12, 1024, 64) CAUSAL BACKWARD, NULL},
    {"backward", WG_FULL, SHAPE(32, 12, 128, 64) BACKWARD, NULL},

    /* With these, the full suite holds every shape on which the speed goals are set. */
    {"shapes", WG_FULL, SHAPE(4, 8, 4096, 256), NULL},
    {"shapes", WG_FULL, SHAPE(4, 32, 2048, 128) " --kv-heads 8" CAUSAL, NULL},
    {"shapes", WG_FULL, SHAPE(32, 12, 256, 64) CAUSAL, NULL},
    {"shapes", WG_FULL, SHAPE(32, 12, 197, 64), NULL},
    {"shapes", WG_FULL, SHAPE(16, 16, 512, 64), NULL},
    {"shapes", WG_FULL, SHAPE(32, 16, 257, 80), NULL},
    {"shapes", WG_FULL, SHAPE(32, 12, 1, 64) " --kv-seq 1K", NULL},
    {"shapes", WG_FULL, SHAPE(8, 32, 4, 128) " --kv-heads 8 --kv-seq 16K", NULL},

    {"host", WG_ON_HOST, "--heads 4 --seq 64,128,256 --head-dim 64 --causal 0,1 --dtype fp32",
     NULL},
};

int main(int argc, char **argv) {
    static const wg_program program = {
        .family = &wg_attention_family,
        .sweeps = SWEEPS,
        .sweep_count = WG_COUNT(SWEEPS),
        .examples =
            "warpgauge-attention --batch 4 --heads 16 --seq 4096 --head-dim 128 --causal 0,1\n"
            "warpgauge-attention --heads 32 --kv-heads 8 --seq 1K:16K:x2 --head-dim 128\n"
            "warpgauge-attention --heads 32 --kv-heads 8 --seq 1 --kv-seq 1K:128K:x2 --head-dim "
            "128\n"
            "warpgauge-attention --batch 16 --seq 1024 --causal 1 --pass fwd,bwd\n"
            "warpgauge-attention --heads 4 --seq 256 --dtype fp32 --device cpu\n",
    };
    static const char *const refused[] = {"dtype=fp64", "dtype=tf32", "dtype=fp8", "dtype=int8",
                                          NULL};
    return wg_benchmark_main(&(wg_benchmark){&program, .refused_choices = refused}, argc, argv);
}
