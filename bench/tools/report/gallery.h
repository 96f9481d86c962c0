/* A run's gnuplot charts, held in memory so that the page can contain them. */
#ifndef WG_REPORT_GALLERY_H
#define WG_REPORT_GALLERY_H

#include "bench/analysis/claims/claims.h"
#include "bench/tools/plot/gnuplot.h"
#include "bench/tools/report/page.h"

typedef struct {
    wg_text *images;  /* one for each of wg_charts; its `size` is 0 if it was not drawn */
    wg_label *titles; /* of those drawn just now */
    bool is_fresh;    /* drawn just now, rather than found in the run's folder */
    size_t failures;
    wg_reason first_failure;
} wg_gallery;

/* Without gnuplot, which is then NULL, it takes what RUN/charts holds. */
wg_gallery wg_collect_charts(const wg_reported_run *run, const wg_gnuplot *gnuplot);
void wg_free_gallery(const wg_gallery *gallery);

/* Both for HTML only. The gallery has the charts that no finding shows. */
void wg_write_chart_of(const wg_page *page, const wg_gallery *gallery, const wg_finding *finding);
void wg_write_gallery(const wg_page *page, const wg_gallery *gallery,
                      const wg_finding findings[WG_CLAIMS]);

#endif
