/* The executable, and the two files that it writes. */
#include "bench/tools/plot/charts.h"
#include "bench/tools/plot/gnuplot.h"
#include "harness/base/words.h"
#include "tests/report/suite.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEAD                                                                                       \
    "family,sweep,name,m,variant,origin,status,time_us,tflops,watts,vs_vendor,vs_vendor_lo,vs_"    \
    "vendor_hi,note\n"
#define HOSTILE "<script>\"x\"</script>|[a](b)`id`"
#define HOSTILE_CELL "\"<script>\"\"x\"\"</script>|[a](b)`id`\""

static void expect_exit(const char *flags, int status, const char *message) {
    const wg_process_result ending = wg_run_built("report", flags);
    ck_assert_msg(ending.status == status, "%s: exit %d: %s", flags, ending.status, ending.err);
    wg_expect_within(ending.err, message);
}

static void put_run(const char *folder, const char *environment, const char *rows) {
    setenv("GNUPLOT", "./absent", 1);
    wg_put_run_file(folder, "environment.csv", environment);
    wg_put_run_file(folder, "gemm.csv", rows);
}

static void put_two_cards(void) {
    put_run("a", "key,value\ndevice,Made-up A10\npower_limit_watts,100\n",
            HEAD
            "gemm,,big,2,auto,ours,ok,10,400,200,,,,\ngemm,,big,2,naive,ours,ok,100,40,200,,,,\n"
            "gemm,,small,1,auto,ours,ok,10,100,,,,,\ngemm,,alone,3,auto,ours,ok,1,999,,,,,\n");
    put_run(
        "b", "key,value\ndevice,Made-up A100\npower_limit_watts,400\n",
        HEAD
        "gemm,,big,2,cublaslt,vendor,ok,5,800,250,,,,\ngemm,,small,1,auto,ours,ok,5,200,,,,,\n");
}

START_TEST(an_unfinished_run_says_so_at_the_top) {
    static const char *const CASES[][3] = {
        {WG_TEST_CARD "gemm.finished,1\ngemm.rows,1\n", NULL, NULL},
        {WG_TEST_CARD "gemm.finished,0\n", NULL, "gemm was cut short."},
        {WG_TEST_CARD "gemm.finished,1\ngemm.rows,2\nmine.finished,0\n", NULL,
         "gemm was cut short, mine was cut short."},
        {"key,value\ndevice_kind,cpu\n", "quick cpu\n",
         "memory has no rows, conv has no rows, attention has no rows, model has no rows."},
        {WG_TEST_CARD, "quick 0\n", "transfer has no rows, load has no rows."}};
    put_run("run", CASES[_i][0], HEAD "gemm,,a,1,auto,ours,ok,10,,,,,,\n");
    if (CASES[_i][1]) {
        wg_put_run_file("run", "bench.txt", CASES[_i][1]);
    }
    expect_exit("run", 0, "");
    expect_exit("run run --out both", 0, "");
    static const char *const PAGES[] = {"run/report.html", "run/report.md", "both/report.md"};
    for (size_t i = 0; i < WG_COUNT(PAGES); i++) {
        const char *page = wg_read_file(PAGES[i]), *notice = strstr(page, "This run is unfinished");
        ck_assert(!notice == !CASES[_i][2]);
        if (notice) {
            ck_assert(notice < strstr(page, "Findings"));
            wg_expect_within(notice, CASES[_i][2]);
        }
    }
}
END_TEST

START_TEST(losses_are_listed_as_wins_are) {
    put_run("run", WG_TEST_CARD,
            HEAD "gemm,size,lost,1,auto,ours,ok,10,,,0.5,0.49,0.51,\ngemm,size,won,2,auto,ours,ok,"
                 "10,,,2,1.9,2.1,\n"
                 "gemm,size,level,3,auto,ours,ok,10,,,1,0.9,1.1,\ngemm,size,rung,3,naive,ours,ok,"
                 "10,,,0.1,0.1,0.1,\n"
                 "gemm,size,bad,4,auto,ours,wrong,,,,,,,a mismatch\n");
    wg_put_run_file(
        "run", "doctor.csv",
        "check,verdict,finding,advice\npcie,warn,x4 of x16,Reseat it\necc,pass,none,\n");
    expect_exit("run", 0, "no charts are drawn");
    const char *summary = wg_read_file("run/report.md");
    wg_expect_within(summary,
                     "| gemm size | 1 | 1 | 1 | 0.500\xC3\x97 | 1.000\xC3\x97 | 2.00\xC3\x97 |");
    wg_expect_within(summary, "We lose in 1 of 3 cases");
    wg_expect_within(summary, "The vendor gets unaligned sizes as they are");
    wg_expect_within(summary, "| gemm size | lost | 10.0 | 0.500\xC3\x97 | 0.490 to 0.510 |");
    wg_expect_within(summary, "| gemm size | won | 10.0 | 2.00\xC3\x97 | 1.90 to 2.10 |");
    wg_expect_within(summary, "| gemm auto | bad | wrong | a mismatch |");
    wg_expect_within(summary, "| pcie | warn | x4 of x16 | Reseat it |");
}
END_TEST

START_TEST(advice_names_the_knee_and_the_cliff) {
    char rows[4096] = "family,batch,waves,variant,origin,status,time_us,time_lo_us,time_hi_us\n";
    for (int batch = 1; batch <= 30; batch++) {
        const int time = batch <= 20 ? 100 : 200;
        wg_append(rows, sizeof rows, "gemm,%d,%g,auto,ours,ok,%d,%d,%d\n", batch, batch / 20.0,
                  time, time, time);
    }
    put_run("run", WG_TEST_CARD, rows);
    expect_exit("run", 0, "");
    wg_expect_within(wg_read_file("run/report.md"),
                     "| 1 to 30 | 18 | 20 | 21 (+90%, a new wave) |");
}
END_TEST

START_TEST(text_stays_text) {
    put_run("run", "key,value\ndevice," HOSTILE_CELL "\n" HOSTILE_CELL ",1\n",
            HEAD "gemm," HOSTILE_CELL "," HOSTILE_CELL ",1,auto,ours,ok,1,1,,2,2,2,\n"
                 "gemm,,x,2," HOSTILE_CELL ",ours,failed,,,,,,," HOSTILE_CELL "\n");
    wg_put_run_file("run", "doctor.csv", "check,verdict,finding\ncpu-gpu,fail," HOSTILE_CELL "\n");
    wg_put_run_file("run", "commands.txt", HOSTILE "\n");
    wg_put_run_file("run/charts", "gemm-size.svg", "<script>");
    expect_exit("run run/ --out both", 0, "");
    const char *html = wg_read_file("both/report.html");
    wg_expect_within(html, "&#60;script&#62;&#34;x&#34;");
    wg_expect_within(html, "base64,PHNjcmlwdD4=\"");
    ck_assert_ptr_eq(strstr(html, "<script"), strstr(html, "</main>\n") + strlen("</main>\n"));
    wg_expect_absent(strstr(html, "<script") + 1, "<script");
    wg_expect_absent(html, "\"x\"");
    const char *summary = wg_read_file("both/report.md");
    wg_expect_within(summary, "\\<script\\>\"x\"\\</script\\>\\|\\[a\\](b)\\`id\\`");
    wg_expect_absent(summary, "<script>");
}
END_TEST

START_TEST(cards_are_compared_on_their_shared_cases) {
    put_two_cards();
    wg_write_file("prices.csv", "Our quotes\nPrice;Device\n0,50 EUR;a10\n2 EUR;A100\n9 EUR;H100\n");
    expect_exit("a b --prices prices.csv", 0, "");
    const char *summary = wg_read_file("report.md");
    wg_expect_within(summary, "| gemm, mean of 2 cases (TFLOP/s) | 200 | 400 (2.00\xC3\x97) |");
    wg_expect_within(summary,
                     "| gemm, big (TFLOP/s per watt drawn) | 2.00 | 3.20 (1.60\xC3\x97) |");
    wg_expect_within(summary, "(TFLOP/s per watt of the limit) | 2.00 | 1.00 (0.500\xC3\x97) |");
    wg_expect_within(
        summary, "| price | 0.5 | 2 |\n| gemm, mean of 2 cases (TFLOP/s per unit) | 400 | 200 (");
    wg_expect_absent(summary, "alone");
}
END_TEST

START_TEST(bad_input_is_named_and_loses_nothing) {
    static const char *const PRICES[][2] = {
        {"device,cost\nA10,1\n", "p.csv:1: one column must be named price"},
        {"device,price\nA10,free\n", "p.csv:2: column 2 (price): 'free' is not a number"},
        {"device,GPUs,price\nA10,8,16\n", "p.csv:2: column 2 (GPUs): '8' cannot"},
        {"device,price\nA10,-1\n", "not a number above 0"},
        {"device,price\nA10,$1\nA100,1 EUR\n",
         "p.csv:3: column 2 (price): '1 EUR' is in another unit"},
        {"device;price\nA10;1.500\n", "'1.500' is ambiguous"},
        {"device,price\nA10,15.000 \u20AC\nA100,9.50 \u20AC\n", "'15.000' is ambiguous"},
        {"device,price\nA10,\"15,000 EUR\"\n", "'15,000' is ambiguous"},
        {"GPU,Price,Currency\nA10,1,USD\nA100,2,EUR\n",
         "p.csv:3: column 2 (Price): '2' is in another"},
        {"device,price\nA10,1\na10,2\n", "p.csv:3: a second price for Made-up A10"},
        {"device,price\nA1,1\n", "no row names one of the cards"}};
    put_two_cards();
    wg_write_file("report.md", "earlier");
    for (size_t i = 0; i < WG_COUNT(PRICES); i++) {
        wg_write_file("p.csv", PRICES[i][0]);
        expect_exit("a b --prices p.csv", WG_EXIT_USAGE, PRICES[i][1]);
    }
    expect_exit("", WG_EXIT_USAGE, "name a run folder");
    expect_exit("a b --brief", WG_EXIT_USAGE, "of one run");
    expect_exit("a --price p.csv", WG_EXIT_USAGE, "did you mean --prices");
    expect_exit("a absent", WG_EXIT_USAGE, "absent: No such file");
    expect_exit("a/gemm.csv", WG_EXIT_USAGE, "not a file");
    expect_exit("a --out p.csv", WG_EXIT_FAILED, "Not a directory");
    wg_write_file("b/gemm.csv", HEAD "gemm,,x,1,auto,ours,ok,#####,,,,,,\n");
    expect_exit("a b", WG_EXIT_USAGE, "b/gemm.csv:2: time_us is '#####' in column 8");
    ck_assert_str_eq(wg_read_file("report.md"), "earlier");
}
END_TEST

START_TEST(a_cpu_run_judges_no_claim) {
    const wg_process_result ending = wg_run_built(
        "gemm", "--device cpu --m 8 --n 7:9 --k 8 --dtype fp32 --iterations 6 --out run");
    ck_assert_msg(ending.status == 0, "%s", ending.err);
    setenv("GNUPLOT", "./absent", 1);
    expect_exit("run", 0, "");
    wg_expect_within(wg_read_file("run/report.md"),
                     wg_format_label("%d not measurable here", WG_CLAIMS).text);
    wg_expect_within(wg_read_file("run/report.md"), "this run measured the CPU");
}
END_TEST

/* Whatever it points at is in the page itself. */
START_TEST(the_page_is_self_contained) {
    wg_gnuplot gnuplot;
    wg_reason why;
    const bool can_draw = wg_find_gnuplot(&gnuplot, &why);
    ck_assert_int_eq(symlink(wg_report_test_root(), "root"), 0);
    wg_put_run_file("run", "environment.csv", WG_TEST_CARD);
    wg_put_run_file(
        "run", "memory.csv",
        "family,sweep,pattern,window,work_bytes,gbps,variant,origin,status,time_us\n"
        "memory,gather,gather,1,9,9,auto,ours,ok,1\nmemory,gather,gather,8,9,3,auto,ours,ok,3\n");
    expect_exit(_i ? "run run --out run --scripts root/plots" : "run --scripts root/plots", 0, "");
    const char *html = wg_read_file("run/report.html");
    for (const char *at = strstr(html, " href=\""); at; at = strstr(at + 1, " href=\"")) {
        const char *target = at + strlen(" href=\"");
        const wg_label anchor =
            wg_format_label(" id=\"%.*s\"", (int)strcspn(target + 1, "\""), target + 1);
        ck_assert_msg(*target == '#' && strstr(html, anchor.text), "%s", anchor.text);
    }
    size_t images = 0;
    for (const char *at = strstr(html, " src="); at; at = strstr(at + 1, " src=")) {
        ck_assert_int_eq(strncmp(at, " src=\"data:", strlen(" src=\"data:")), 0);
        images++;
    }
    ck_assert_uint_eq(images, can_draw ? (size_t)_i + 1 : 0);
}
END_TEST

START_TEST(commands_charts_and_concepts_exist) {
    const wg_claim *claim = wg_claims[_i];
    wg_span rest = wg_span_of(claim->commands ? claim->commands : "");
    for (wg_span line, program; wg_next_line(&rest, &line);) {
        ck_assert(wg_skip_prefix(&line, "warpgauge-") && wg_next_word(&line, " ", &program));
        const wg_label flags = wg_format_label("%.*s --%s", (int)line.length, line.start,
                                               line.length > 0 ? "list" : "help");
        const wg_process_result ending =
            wg_run_built(wg_format_label("%.*s", WG_QUOTE(program)).text, flags.text);
        ck_assert_msg(ending.status == 0 && *ending.out, "%s: %s", claim->id, ending.err);
    }
    size_t at = 0;
    while (at < wg_chart_count && strcmp(claim->chart, wg_charts[at].name) != 0) {
        at++;
    }
    ck_assert_msg(at < wg_chart_count, "no chart is named %s", claim->chart);
    if (claim->concept) {
        const wg_label path = wg_format_label("%s/docs/concepts.md", wg_report_test_root());
        wg_expect_within(wg_read_file(path.text), wg_format_label("## %s", claim->concept).text);
    }
}
END_TEST

START_TEST(a_networks_run_gives_advice_and_compares) {
    const wg_process_result ending =
        wg_run_built("model", "--suite quick --device cpu --warmup 0 --iterations 1 --out run");
    ck_assert_msg(ending.status == 0, "%s", ending.err);
    setenv("GNUPLOT", "./absent", 1);
    expect_exit("run", 0, "");
    wg_expect_within(wg_read_file("run/report.md"), "For whole networks:\n\n    advice for ");
    const wg_process_result compared = wg_run_built("compare", "run run");
    ck_assert_msg(compared.status == 0, "%s", compared.err);
}
END_TEST

TCase *wg_report_page_tests(void) {
    TCase *tests = wg_scratch_tests("page");
    tcase_set_timeout(tests, 120);
    tcase_add_loop_test(tests, an_unfinished_run_says_so_at_the_top, 0, 5);
    tcase_add_test(tests, losses_are_listed_as_wins_are);
    tcase_add_test(tests, advice_names_the_knee_and_the_cliff);
    tcase_add_test(tests, text_stays_text);
    tcase_add_test(tests, cards_are_compared_on_their_shared_cases);
    tcase_add_test(tests, bad_input_is_named_and_loses_nothing);
    tcase_add_test(tests, a_cpu_run_judges_no_claim);
    tcase_add_loop_test(tests, the_page_is_self_contained, 0, 2);
    tcase_add_loop_test(tests, commands_charts_and_concepts_exist, 0, WG_CLAIMS);
    tcase_add_test(tests, a_networks_run_gives_advice_and_compares);
    return tests;
}
