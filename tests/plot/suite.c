#include "bench/tools/plot/gnuplot.h"
#include "tests/plot/fixture.h"
#include "tests/support/support.h"

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("plot");
    suite_add_tcase(suite, wg_plot_text_tests());
    suite_add_tcase(suite, wg_plot_point_tests());
    suite_add_tcase(suite, wg_plot_summary_tests());
    suite_add_tcase(suite, wg_plot_command_tests());

    static wg_reason why;
    wg_gnuplot gnuplot;
    if (wg_find_gnuplot(&gnuplot, &why)) {
        suite_add_tcase(suite, wg_plot_drawing_tests());
    } else {
        wg_skip_tests(wg_plot_drawing_tests(), why.text);
    }
    return suite;
}
