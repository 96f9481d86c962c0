/* --resume refuses whatever would change the rows, by name, and nothing else. A folder says whether
 * its run finished. */
#include "tests/run/suite.h"
#include "tests/support/built.h"
#include "tests/support/toy.h"

#include <signal.h>
#include <stdlib.h>

enum { TIMEOUT_S = 60 };

#define CPU "--device cpu --out run "
#define MODEL CPU "--cache hot --iterations 2 --warmup 0 --tune 1 --dtype fp32 --batch 1,2 "
#define LOAD CPU "--dtype fp32 --batch 1,2 --extreme-items 8 "

static const char LAYERS[] = "op,name,rows,in,out\nlinear,up,8,16,32\n";
static const char ARRIVALS[] = "time_us\n0\n5000\n10000\n15000\n";

/* `program` is a built executable, or "toy". */
static wg_process_result run(const char *program, const char *flags, const char *more, int status) {
    char line[WG_TEXT_SIZE];
    snprintf(line, sizeof line, "%s %s", flags, more);
    setenv("OMP_NUM_THREADS", "1", 1);
    const wg_process_result ending = strcmp(program, "toy") == 0 ? wg_invoke(&wg_toy_program, line)
                                                                 : wg_run_built(program, line);
    ck_assert_msg(ending.status == status, "%s: status %d: %s", line, ending.status, ending.err);
    return ending;
}

static const char *read_file(const char *stem, const char *extension) {
    char path[WG_TEXT_SIZE];
    snprintf(path, sizeof path, "run/%s%s", stem, extension);
    return wg_read_file(path);
}

static void cut_to(const char *path, int rows) {
    const char *text = wg_read_file(path), *end = text;
    for (int i = 0; i <= rows; i++) {
        end = strchr(end, '\n') + 1;
    }
    char *kept = strndup(text, (size_t)(end - text));
    wg_write_file(path, kept);
    free(kept);
}

static void expect_refusal(const char *program, const char *flags, const char *message) {
    const char *const files[][2] = {
        {program, ".csv"}, {program, ".settings"}, {"environment", ".csv"}, {"commands", ".txt"}};
    const char *before[WG_COUNT(files)];
    for (size_t i = 0; i < WG_COUNT(files); i++) {
        before[i] = read_file(files[i][0], files[i][1]);
    }
    const wg_process_result ending = run(program, flags, "--resume", WG_EXIT_USAGE);
    wg_expect_within(ending.err, message);
    ck_assert_str_eq(ending.out, "");
    for (size_t i = 0; i < WG_COUNT(files); i++) {
        ck_assert_str_eq(read_file(files[i][0], files[i][1]), before[i]);
    }
}

/* The earlier run keeps `_i` rows: none to compare, one, or all. */
START_TEST(a_changed_measuring_flag_is_named) {
#define TOY CPU "--n 4,5 "
    static const char *const changes[][2] = {
        {TOY "--iterations 7", "--iterations was 6 and is now 7"},
        {TOY, "--iterations was 6 and is now adaptive"},
        {TOY "--iterations 6 --seed 2", "--seed was 1 and is now 2"},
        {TOY "--iterations 6 --no-pdl", "--no-pdl was off and is now on"},
        {TOY "--iterations 6 --warmup 0", "--warmup was adaptive and is now 0"},
        {TOY "--iterations 6 --tune 2", "--tune was 8 and is now 2"},
        {TOY "--iterations 6 --config default", "--config was absent and is now default"},
        {TOY "--iterations 6 --profile", "--profile was off and is now on"},
        {TOY "--iterations 6 --variant right,base", "--variant was right and is now right,base"},
        {TOY "--iterations 6 --cache hot", "--cache was cold and is now hot"},
        {TOY "--iterations 6 --mode sustained", "--mode was burst and is now sustained"},
        {TOY "--iterations 6 --data zeros", "--data was random and is now zeros"},
        {TOY "--iterations 9 --seed 3", "is now 9; --seed was 1 and is now 3"},
        {CPU "--n 4,6 --iterations 6", "commands.txt"},
        {CPU "--n 4 --iterations 6", "commands.txt"},
    };
    run("toy", TOY, "--iterations 6", 0);
    cut_to("run/toy.csv", _i);
    for (size_t i = 0; i < WG_COUNT(changes); i++) {
        expect_refusal("toy", changes[i][0], changes[i][1]);
    }
}
END_TEST

START_TEST(spelling_and_presentation_may_differ) {
    run("toy", CPU "--n 1K,1025 --iterations 6 --cache hot", "", 0);
    cut_to("run/toy.csv", 1);
    const char *first = wg_read_file("run/toy.csv");
    run("toy", "--out ./run/ --device=cpu --n=1024:1025 --iterations=06 --cache hot --seed 1",
        "--tune 8 --variant right --mode burst --format json --verbose --timeout 99 --resume", 0);
    ck_assert_int_eq(strncmp(wg_read_file("run/toy.csv"), first, strlen(first)), 0);
    ck_assert_uint_eq(wg_table_rows(wg_expect_table(wg_read_file("run/toy.csv"))), 2);
}
END_TEST

START_TEST(a_shapes_file_counts_by_its_cases) {
    static const char *const edits[] = {"name,n\na,4\nb,6\n", "name,n\na,4\nc,5\n",
                                        "name,n\nc,4\nb,5\n", "name,n\na,4\n",
                                        "name,n\na,4\nb,5\nc,6\n"};
    wg_write_file("in.csv", "name,n\na,4\nb,5\n");
    run("toy", BRIEFLY "--shapes in.csv --out run", "", 0);
    cut_to("run/toy.csv", 1);
    for (size_t i = 0; i < WG_COUNT(edits); i++) {
        wg_write_file("in.csv", edits[i]);
        expect_refusal("toy", BRIEFLY "--shapes in.csv --out run", "the shapes file has changed");
    }
    wg_write_file("moved.csv", "N;Name\r\n4;a\r\n5;b\r\n");
    run("toy", BRIEFLY "--shapes moved.csv --out run", "--resume", 0);
}
END_TEST

START_TEST(another_build_is_named) {
    const char *flags = BRIEFLY "--n 4,5 --out run";
    run("toy", flags, "", 0);
    cut_to("run/toy.csv", 1);
    const char *settings = wg_read_file("run/toy.settings");
    char *edited = strdup(settings);
    strstr(edited, "executable,")[strlen("executable,")] = 'x';
    wg_write_file("run/toy.settings", edited);
    free(edited);
    expect_refusal("toy", flags, "the build has changed");
    ck_assert_int_eq(remove("run/toy.settings"), 0);
    wg_expect_within(run("toy", flags, "--resume", WG_EXIT_USAGE).err, "toy.settings is missing");
    wg_write_file("run/toy.settings", settings);
    wg_write_file("run/environment.csv", "key,value\ncommit,0123abc\n");
    expect_refusal("toy", flags, "the build has changed: commit 0123abc began");
}
END_TEST

START_TEST(a_layer_table_counts_by_its_layers) {
    const char *flags = MODEL "--confirm 0 --model net.csv";
    wg_write_file("net.csv", LAYERS);
    run("model", flags, "", 0);
    cut_to("run/model.csv", _i);
    wg_write_file("net.csv", "op,name,rows,in,out\nlinear,up,8,16,64\n");
    expect_refusal("model", flags,
                   _i ? "layer table net.csv has changed" : "layer table has changed");
    wg_write_file("net.csv", LAYERS);
    run("model", MODEL "--confirm 0 --model ./net.csv --max-latency 9s --layers", "--resume", 0);
    const wg_table *rows = wg_expect_table(wg_read_file("run/model.csv"));
    ck_assert_str_eq(wg_table_text(rows, 1, "model"), wg_table_text(rows, 0, "model"));
}
END_TEST

START_TEST(limits_that_choose_finalists_must_not_change) {
    wg_write_file("net.csv", LAYERS);
    run("model", MODEL "--model net.csv --mode burst --max-latency 0.001us", "", 0);
    cut_to("run/model.csv", 1);
    expect_refusal("model", MODEL "--model net.csv --max-latency 1us",
                   "--max-latency was 0.001us and is now 1us");
    expect_refusal("model", MODEL "--model net.csv --confirm 0", "--confirm was 1 and is now 0");
    run("model", MODEL "--model net.csv --max-latency 0.000001ms --format csv", "--resume", 0);
}
END_TEST

START_TEST(a_calibration_must_not_change_or_go) {
#define CALIBRATED MODEL "--model net.csv --max-latency 0.001us "
    wg_write_file("net.csv", LAYERS);
    run("model", CALIBRATED, "--calibrate 1:1G", 0);
    expect_refusal("model", CALIBRATED "--calibrate 1:2G", "--calibrate");
    expect_refusal("model", CALIBRATED, "is now absent");
    run("model", CALIBRATED, "--calibrate 1:1024M --resume", 0);
}
END_TEST

START_TEST(arrivals_count_by_their_times) {
    const char *flags = LOAD "--model net.csv --arrivals times.csv";
    wg_write_file("net.csv", LAYERS);
    wg_write_file("times.csv", ARRIVALS);
    run("load", flags, "", 0);
    cut_to("run/load.csv", 1);
    wg_write_file("times.csv", "time_us\n0\n5001\n10000\n15000\n");
    expect_refusal("load", flags, "the arrivals file times.csv has changed");
    wg_write_file("times.csv", "time_us,items\r\n100,1\r\n5100,1\r\n10100,1\r\n15100,1\r\n");
    wg_write_file("net.csv", "op,name,rows,in,out\nlinear,up,8,16,64\n");
    expect_refusal("load", flags, "the layer table net.csv has changed");
    wg_write_file("net.csv", LAYERS);
    run("load", flags, "--warn-only --resume", 0);
}
END_TEST

/* The suite's second sweep hangs, with the first one's two rows written. */
START_TEST(a_folder_says_whether_its_run_finished) {
    const char *flags = BRIEFLY "--variant hang --out run";
    const pid_t pid = wg_launch(&wg_toy_program, flags, -1);
    wg_await_text("stderr", WG_TOY_HANGING);
    kill(pid, _i ? SIGKILL : SIGTERM);
    wg_await(pid);
    wg_expect_within(wg_read_file("run/environment.csv"), "\ntoy.finished,0\ntoy.rows,5\n");
    run("toy", flags, "--timeout 0.5 --resume", WG_EXIT_FAILED);
    wg_expect_within(wg_read_file("run/environment.csv"), "\ntoy.finished,1\ntoy.rows,5\n");
}
END_TEST

TCase *wg_settings_tests(void) {
    wg_find_built();
    TCase *tests = wg_scratch_tests("settings");
    tcase_set_timeout(tests, TIMEOUT_S);
    tcase_add_loop_test(tests, a_changed_measuring_flag_is_named, 0, 3);
    tcase_add_test(tests, spelling_and_presentation_may_differ);
    tcase_add_test(tests, a_shapes_file_counts_by_its_cases);
    tcase_add_test(tests, another_build_is_named);
    tcase_add_loop_test(tests, a_layer_table_counts_by_its_layers, 0, 2);
    tcase_add_test(tests, limits_that_choose_finalists_must_not_change);
    tcase_add_test(tests, a_calibration_must_not_change_or_go);
    tcase_add_test(tests, arrivals_count_by_their_times);
    tcase_add_loop_test(tests, a_folder_says_whether_its_run_finished, 0, 2);
    return tests;
}
