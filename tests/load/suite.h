#ifndef WG_TEST_LOAD_H
#define WG_TEST_LOAD_H

#include "bench/load/server.h"
#include "tests/support/invoke.h"

/* Instances on a fake clock. Set the times, and leave the rest zeros. */
typedef struct {
    double batch_us, item_us; /* a batch takes the one, and the other for each item */
    double fallback_us;
    double stall_at_us, stall_us; /* the server's own thread sleeps through this */
    int failing_batch;            /* counted from 1; its instance fails */

    int instances, batches;
    double now_us, ends_us[WG_MAX_INSTANCES];
    bool is_busy[WG_MAX_INSTANCES], fails[WG_MAX_INSTANCES];
} wg_fake;

/* The server's stats last until the next call. */
const wg_server_stats *wg_serve_fake(wg_fake fake, const wg_server_config *config);

#define wg_expect_near(value, wanted, share)                                                       \
    ck_assert_double_eq_tol(value, wanted, (share) * (wanted))

/* Runs warpgauge-load, having written the networks tiny.csv and pool.csv. */
wg_process_result wg_load_with(const char *flags);
/* The run must exit 0. */
const wg_table *wg_load_rows(const char *flags);
/* A row that is `ok`. */
double wg_figure(const wg_table *rows, size_t row, const char *column);

/* The alarms of a live soak whose every batch loses this much of a back end's memory. */
const char *wg_alarms_of_leak(int device, size_t bytes);

TCase *wg_queueing_tests(void);
TCase *wg_alarm_tests(void);
TCase *wg_arrival_tests(void);
TCase *wg_command_tests(void);
TCase *wg_card_tests(void);
TCase *wg_card_serving_tests(void);

#endif
