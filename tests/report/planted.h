/* Runs whose rows have an effect of a chosen size. */
#ifndef WG_TEST_REPORT_PLANTED_H
#define WG_TEST_REPORT_PLANTED_H

#include "tests/report/suite.h"

#define TIMES "variant,origin,status,time_us,time_lo_us,time_hi_us"
#define GEMM "family,n,batch,flops,waves," TIMES "\n"
#define WEIGHTS "family,m,weights," TIMES "\n"
#define ROUTING "family,experts,routing,bytes," TIMES "\n"
#define MEMORY "family,pattern,form,threads,window,work_bytes," TIMES "\n"
#define FIELDS "family,pattern,form,fields,used_fields," TIMES "\n"
#define MODEL "family,name,pass,dtype,batch,accumulate,recompute," TIMES ",memory_bytes\n"
#define TRAINING "family,model,pass,pad,batch," TIMES ",framework_bytes\n"
#define YOLO "model,yolov5s,train,"
#define CONV "family,c,k,flops," TIMES "\n"
#define LOADER "family,test,workers," TIMES ",speedup,speedup_lo,speedup_hi,cores\n"
#define TRANSFER                                                                                   \
    "family,name,test,memory,bytes,work_us,streams,workers,gpus," TIMES                            \
    ",speedup,speedup_lo,speedup_hi\n"
#define UTIL "family,test,tenant," TIMES ",roof_pct,lo,hi,util_pct,util_pct_lo,util_pct_hi\n"
#define SERVER                                                                                     \
    "family,test,batch,tenant,load_pct," TIMES                                                     \
    ",mean_us,late_us,p99_us,p99_us_lo,p99_us_hi,knee_per_s,knee_per_s_lo,knee_per_s_hi\n"
#define TENANT "family,tenant," TIMES "\n"
#define SOAK                                                                                       \
    "family,test,duration_ms," TIMES                                                               \
    ",drift_pct,drift_pct_lo,drift_pct_hi,leak_pct,free_bytes,largest_bytes\n"

/* In `rows`, {X} is a figure with its interval and [X] an exact one. A '*' or '/' after X applies
 * the effect, and a '%' after that writes a ratio as a change in percent. */
typedef struct {
    const wg_claim *claim;
    size_t test; /* the part that the effect is in; any other part holds */
    double planted, absent;
    const char *file, *rows;
} experiment;

typedef struct {
    double effect;
    double reach;  /* of each interval, as a factor; 0 for none */
    uint64_t seed; /* unless 0, each figure lies anywhere within its reach of the truth */
} planting;

/* Writes the file into the folder `run`. */
void wg_plant(const char *file, const char *rows, planting how);
/* On that folder. The evidence is gone, but the verdicts and effects stay. */
wg_finding wg_judge_planted(const wg_claim *claim);
/* Both. */
wg_finding wg_try(const experiment *trial, planting how);

#define expect_verdict(finding, expected)                                                          \
    ck_assert_msg((finding).verdict == (expected), "%s: %s", (finding).claim->id,                  \
                  wg_verdict_names[(finding).verdict])

#endif
