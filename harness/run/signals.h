/* Signals during a run: a request to stop is recorded, and takes effect once the rows are written,
 * and a write that fails returns its error instead of killing the process. */
#ifndef WG_SIGNALS_H
#define WG_SIGNALS_H

void wg_catch_signals(void);
/* The signal that asked the run to stop, or 0. */
int wg_stop_signal(void);
/* Restores the handlers; if a signal asked the run to stop, the process then dies of it. */
void wg_release_signals(void);

/* A terminal signals the whole process group, and a worker that died of it would look like a
 * kernel that crashed. So a worker ignores requests to stop, and its supervisor ends it. */
void wg_ignore_stop_signals(void);

#endif
