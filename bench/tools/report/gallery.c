#include "bench/tools/report/gallery.h"

#include "bench/analysis/allocate.h"
#include "bench/tools/plot/data.h"

#include <stdlib.h>
#include <unistd.h>

static bool draw(const wg_reported_run *run, const wg_gnuplot *gnuplot, const wg_chart *chart,
                 wg_text *image, wg_reason *why) {
    wg_points *points = wg_select_points(chart, &run->results, why);
    wg_path path;
    const bool drawn =
        points && (points->count == 0 ||
                   (wg_write_chart_data(points, &run->results, false, &gnuplot->scratch, why) &&
                    wg_draw_image(gnuplot, chart->name, "svg", &path, why) &&
                    wg_text_load(path.text, image, why)));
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
                          .is_fresh = gnuplot != NULL};
    for (size_t i = 0; i < wg_chart_count; i++) {
        wg_text *image = &gallery.images[i];
        wg_reason why;
        if (!(gnuplot ? draw(run, gnuplot, &wg_charts[i], image, &why)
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
}

void wg_link_charts(const wg_page *page, const wg_gallery *gallery, const char *names) {
    size_t count = 0;
    for (size_t i = 0; i < wg_chart_count; i++) {
        const char *name = wg_charts[i].name;
        if (gallery->images[i].size > 0 && (!names || wg_is_listed(names, name))) {
            fputs(count++ == 0 ? "<p class=\"faint\">Charts: " : ", ", page->out);
            wg_page_link(page, name, name);
        }
    }
    fputs(count > 0 ? "</p>\n" : "", page->out);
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

/* As images, not inline: a browser then runs nothing in them, and their ids cannot clash. */
void wg_write_gallery(const wg_page *page, const wg_gallery *gallery) {
    size_t count = 0;
    wg_page_heading(page, 2, "charts", "Charts");
    if (!gallery->is_fresh) {
        wg_page_paragraph(
            page, "gnuplot could not be used, so only charts that were drawn earlier are here.");
    }
    if (gallery->failures > 0) {
        wg_page_paragraph(page, "Charts that failed: %zu. The first: %s", gallery->failures,
                          gallery->first_failure.text);
    }
    wg_link_charts(page, gallery, NULL);
    for (size_t i = 0; i < wg_chart_count; i++) {
        if (gallery->images[i].size > 0) {
            count++;
            fputs("<figure id=\"", page->out);
            wg_page_anchor(page, wg_charts[i].name);
            fprintf(page->out, "\"><img alt=\"The chart %s\" src=\"data:image/svg+xml;base64,",
                    wg_charts[i].name);
            write_base64(page->out, &gallery->images[i]);
            fputs("\"></figure>\n", page->out);
        }
    }
    if (count == 0 && gallery->is_fresh && gallery->failures == 0) {
        wg_page_paragraph(page, "None: charts are drawn from the sweeps of the built-in suites.");
    }
}
