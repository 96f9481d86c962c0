/* A run's gnuplot charts, held in memory so that the page can contain them. */
#ifndef WG_REPORT_GALLERY_H
#define WG_REPORT_GALLERY_H

#include "bench/analysis/reported_run.h"
#include "bench/tools/plot/gnuplot.h"
#include "bench/tools/report/page.h"

typedef struct {
    wg_text *images; /* one for each of wg_charts; its `size` is 0 if it was not drawn */
    bool is_fresh;   /* drawn just now, rather than found in the run's folder */
    size_t failures;
    wg_reason first_failure;
} wg_gallery;

/* Without gnuplot, which is then NULL, it takes what RUN/charts holds. */
wg_gallery wg_collect_charts(const wg_reported_run *run, const wg_gnuplot *gnuplot);
void wg_free_gallery(const wg_gallery *gallery);

/* Both for HTML only. `names` are separated by spaces; NULL is all. */
void wg_link_charts(const wg_page *page, const wg_gallery *gallery, const char *names);
void wg_write_gallery(const wg_page *page, const wg_gallery *gallery);

#endif
