#include "bench/tools/report/gallery.h"

#include "bench/analysis/allocate.h"
#include "bench/tools/plot/data.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool draw(const wg_reported_run *run, const wg_gnuplot *gnuplot, const wg_chart *chart,
                 wg_text *image, wg_label *title, wg_reason *why) {
    wg_points *points = wg_select_points(chart, &run->results, why);
    wg_path path;
    const bool drawn =
        points && (points->count == 0 ||
                   (wg_write_chart_data(points, &run->results, false, &gnuplot->scratch, why) &&
                    wg_draw_image(gnuplot, chart->name, "svg", &path, why) &&
                    wg_text_load(path.text, image, why)));
    *title = points ? points->title : *title;
    wg_free_points(points);
    return drawn;
}

static bool find(const wg_reported_run *run, const wg_chart *chart, wg_text *image,
                 wg_reason *why) {
    wg_path path;
    return wg_format_path(&path, why, "%s/charts/%s.svg", run->results.path, chart->name) &&
           (access(path.text, F_OK) != 0 || wg_text_load(path.text, image, why));
}

wg_gallery wg_collect_charts(const wg_reported_run *run, const wg_gnuplot *gnuplot) {
    wg_gallery gallery = {.images = wg_new_array(wg_chart_count, sizeof *gallery.images),
                          .titles = wg_new_array(wg_chart_count, sizeof *gallery.titles),
                          .is_fresh = gnuplot != NULL};
    for (size_t i = 0; i < wg_chart_count; i++) {
        wg_text *image = &gallery.images[i];
        wg_reason why;
        if (!(gnuplot ? draw(run, gnuplot, &wg_charts[i], image, &gallery.titles[i], &why)
                      : find(run, &wg_charts[i], image, &why))) {
            image->size = 0;
            gallery.first_failure = gallery.failures++ == 0 ? why : gallery.first_failure;
        }
    }
    return gallery;
}

void wg_free_gallery(const wg_gallery *gallery) {
    for (size_t i = 0; gallery->images && i < wg_chart_count; i++) {
        free(gallery->images[i].bytes);
    }
    free(gallery->images);
    free(gallery->titles);
}

static void write_base64(FILE *out, const wg_text *image) {
    static const char DIGITS[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < image->size; at += 3) {
        const size_t left = image->size - at;
        uint32_t bits = 0;
        for (size_t i = 0; i < 3; i++) {
            bits = bits << 8U | (i < left ? (unsigned char)image->bytes[at + i] : 0U);
        }
        for (size_t i = 0; i < 4; i++) {
            fputc(i <= left ? DIGITS[bits >> (18 - 6 * i) & 63U] : '=', out);
        }
    }
}

/* As an image, not inline: a browser then runs nothing in it, and its ids cannot clash. */
static void write_chart(const wg_page *page, const wg_gallery *gallery, size_t chart) {
    fputs("<figure><img alt=\"", page->out);
    wg_page_text(page, *gallery->titles[chart].text ? gallery->titles[chart].text
                                                    : wg_charts[chart].name);
    fputs("\" src=\"data:image/svg+xml;base64,", page->out);
    write_base64(page->out, &gallery->images[chart]);
    fputs("\"></figure>\n", page->out);
}

static bool shows_chart(const wg_finding *finding, size_t chart) {
    return wg_is_judged(finding->verdict) && finding->claim->chart &&
           strcmp(finding->claim->chart, wg_charts[chart].name) == 0;
}

void wg_write_chart_of(const wg_page *page, const wg_gallery *gallery, const wg_finding *finding) {
    for (size_t i = 0; i < wg_chart_count; i++) {
        if (gallery->images[i].size > 0 && shows_chart(finding, i)) {
            write_chart(page, gallery, i);
        }
    }
}

void wg_write_gallery(const wg_page *page, const wg_gallery *gallery,
                      const wg_finding findings[WG_CLAIMS]) {
    size_t count = 0;
    wg_page_heading(page, 2, "charts", "Other charts");
    if (!gallery->is_fresh) {
        wg_page_paragraph(
            page, "gnuplot could not be used, so only charts that were drawn earlier are here.");
    }
    if (gallery->failures > 0) {
        wg_page_paragraph(page, "Charts that failed: %zu. The first: %s", gallery->failures,
                          gallery->first_failure.text);
    }
    for (size_t i = 0; i < wg_chart_count; i++) {
        bool is_left = gallery->images[i].size > 0;
        for (size_t claim = 0; claim < WG_CLAIMS; claim++) {
            is_left &= !shows_chart(&findings[claim], i);
        }
        if (is_left) {
            count++;
            write_chart(page, gallery, i);
        }
    }
    if (count == 0 && gallery->is_fresh && gallery->failures == 0) {
        wg_page_paragraph(page, "None: charts are drawn from the sweeps of the built-in suites.");
    }
}
