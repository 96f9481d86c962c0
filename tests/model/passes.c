/* What whole passes compute: gradients against differences of the loss, the ways of lowering
 * against each other, and the GPU against the host. */
#include "tests/model/suite.h"

#include "tests/support/invoke.h"
#include "tests/support/verify.h"

#include <math.h>
#include <omp.h>
#include <stdlib.h>

static void ignore_work(void *context, size_t job) {
    (void)context;
    (void)job;
}

typedef struct {
    wg_session session;
    wg_planner planner;
    wg_pass pass;
} bench;

static const char *table_for(int index) {
    return wg_tiny_tables[index % WG_TINY_TABLES];
}

static bench *set_up(const wg_network *network, wg_pass_spec spec) {
    static const wg_settings settings = {.cache = WG_HOT, .warmup = -1, .seed = 1};
    static const wg_observer observer = {.working_on = ignore_work};
    omp_set_num_threads(1); /* the layers are too small to share */
    bench *made = calloc(1, sizeof *made);
    ck_assert_ptr_nonnull(made);
    made->session =
        (wg_session){wg_test_backend(spec.side == WG_HOST), &settings, .observer = &observer};
    made->planner.session = &made->session;
    wg_reason why = {{0}};
    ck_assert_msg(wg_build_pass(network, &spec, &made->planner, &made->pass, &why) == WG_OK, "%s",
                  why.text);
    ck_assert_msg(wg_allocate_pass(&made->pass, made->session.backend, WG_RANDOM, 1, &why), "%s",
                  why.text);
    return made;
}

static void tear_down(bench *done) {
    wg_pass_free(&done->pass);
    wg_evict_plans(&done->planner, 0);
    free(done);
}

static bool launch_pass(const wg_task *task, const wg_plan *plan, const wg_buffers *buffers,
                        wg_reason *why) {
    (void)plan;
    return wg_enqueue_pass(task->problem, buffers->stream, why);
}

static void run(bench *on) {
    static const wg_region no_operands[WG_MAX_OPERANDS];
    const wg_variant variant = {.origin = on->pass.spec.side, .launch = launch_pass};
    const wg_operation operation = {&variant, .task.problem = &on->pass};
    wg_launch_batch batch = {&operation, no_operands, .launches = 1};
    wg_backend *backend = on->session.backend;
    wg_reason why = {{0}};
    uint64_t checksum = 0;
    ck_assert_int_eq(backend->ops->capture(backend, &batch, NULL), WG_REPLAYABLE);
    ck_assert_msg(wg_sync_and_check(backend, backend->ops->run(backend, &batch, &why), &why) ==
                      WG_OK,
                  "%s", why.text);
    backend->ops->discard(backend, &batch);
    ck_assert_msg(wg_check_results(&on->pass, backend, &checksum, &why), "%s", why.text);
}

/* ---- Gradients ---- */

/* Runs all but the update, and gives the sum of the losses as the backward pass weighs them. */
static double objective(const wg_pass *pass, wg_pass_phase last) {
    wg_reason why = {{0}};
    double sum = 0;
    for (const wg_step *step = pass->steps.items;
         step < pass->steps.items + pass->steps.count && step->phase <= last; step++) {
        if (!wg_enqueue_step(pass, step, NULL, &why)) {
            ck_abort_msg("%s", why.text);
        }
    }
    for (size_t id = 1; id < pass->tensors.count; id++) {
        const wg_array losses = wg_pass_array(pass, (int)id);
        for (int64_t i = 0; pass->tensors.items[id].lifetime == WG_RESULT && i < losses.count;
             i++) {
            sum += wg_load(WG_FP32, losses.data, i) * 4 / sqrt((double)losses.count);
        }
    }
    return sum;
}

static float sign_at(int64_t index) {
    return wg_hash(1, (uint64_t)index) % 2 ? 1.0F : -1.0F;
}

static void nudge(wg_array weights, float step) {
    for (int64_t i = 0; i < weights.count; i++) {
        ((float *)weights.data)[i] += step * sign_at(i);
    }
}

START_TEST(gradients_are_the_slopes_of_the_loss) {
    const float step = 2e-4F;
    wg_network network = wg_expect_network(table_for(_i));
    bench *host =
        set_up(&network, (wg_pass_spec){2, WG_FP32, .trains = true,
                                        .is_eager = _i >= WG_TINY_TABLES, .side = WG_HOST});
    const wg_pass *pass = &host->pass;
    double checked = 0;
    objective(pass, WG_BACKWARD);
    for (int id = 1; id < (int)pass->tensors.count; id++) {
        if (pass->tensors.items[id].gradient == WG_NO_TENSOR) {
            continue;
        }
        const wg_array weights = wg_pass_array(pass, id);
        const float *gradient = wg_pass_array(pass, pass->tensors.items[id].gradient).data;
        double slope = 0, squares = 0;
        for (int64_t i = 0; i < weights.count; i++) {
            slope += (double)(gradient[i] * sign_at(i));
            squares += (double)(gradient[i] * gradient[i]);
        }
        nudge(weights, step);
        const double above = objective(pass, WG_FORWARD);
        nudge(weights, -2 * step);
        const double below = objective(pass, WG_FORWARD);
        nudge(weights, step);
        ck_assert_double_eq_tol((above - below) / (2 * (double)step), slope,
                                0.02 * sqrt(squares) + 0.02);
        checked += (double)weights.count;
    }
    ck_assert_double_eq(checked, wg_count_weights(&network));
    tear_down(host);
    wg_network_free(&network);
}
END_TEST

/* ---- One pass against another ---- */

static double *download(const bench *from, int tensor) {
    const wg_array array = wg_pass_array(&from->pass, tensor);
    wg_backend *backend = from->session.backend;
    double *values = calloc((size_t)array.count, sizeof *values);
    ck_assert_ptr_nonnull(values);
    ck_assert_uint_le((size_t)array.count * array.element_size, WG_STAGING_BYTES);
    backend->ops->copy(backend, backend->staging, array.data,
                       (size_t)array.count * array.element_size);
    backend->ops->wait(backend);
    for (int64_t i = 0; i < array.count; i++) {
        values[i] = wg_load(from->pass.tensors.items[tensor].type, backend->staging, i);
    }
    return values;
}

/* In training, the gradients that the update reads; otherwise the last output. */
static int outcome_of(const wg_pass *pass) {
    int tensor = (int)pass->tensors.count - 1;
    while (!pass->spec.trains && pass->tensors.items[tensor].lifetime != WG_RESULT) {
        tensor--;
    }
    return pass->spec.trains ? pass->steps.items[pass->steps.count - 1].tensors[0] : tensor;
}

/* The RMS of the difference between a pass's outcome and `factor` times another's, over its own. */
static double distance(const wg_network *network, wg_pass_spec one, wg_pass_spec other,
                       double factor) {
    bench *a = set_up(network, one), *b = set_up(network, other);
    run(a);
    run(b);
    const int64_t count = a->pass.tensors.items[outcome_of(&a->pass)].count;
    ck_assert_int_eq(count, b->pass.tensors.items[outcome_of(&b->pass)].count);
    double *left = download(a, outcome_of(&a->pass)), *right = download(b, outcome_of(&b->pass));
    double errors = 0, squares = 0;
    for (int64_t i = 0; i < count; i++) {
        errors += pow(left[i] - factor * right[i], 2);
        squares += left[i] * left[i];
    }
    ck_assert_double_gt(squares, 0);
    free(left);
    free(right);
    tear_down(a);
    tear_down(b);
    return sqrt(errors / squares);
}

START_TEST(recomputing_and_accumulating_keep_the_gradients) {
    wg_network network = wg_expect_network(table_for(_i));
    const wg_pass_spec plain = {2, WG_FP32, .trains = true, .side = WG_HOST};
    wg_pass_spec lean = plain, thrice = plain;
    lean.recomputes = true;
    thrice.micro_batches = 3;
    wg_pass with = wg_expect_unplanned(&network, lean),
            without = wg_expect_unplanned(&network, plain);
    ck_assert_uint_gt(with.steps.count, without.steps.count);
    ck_assert_double_eq(distance(&network, lean, plain, 1), 0);
    ck_assert_double_lt(distance(&network, thrice, plain, 3), 1e-6);
    wg_pass_free(&with);
    wg_pass_free(&without);
    wg_network_free(&network);
}
END_TEST

START_TEST(fusing_and_narrow_types_keep_the_output) {
    wg_network network = wg_expect_network(wg_tiny_tokens);
    const wg_pass_spec fused = {2, WG_FP32, .side = WG_HOST};
    ck_assert_double_lt(
        distance(&network, fused, (wg_pass_spec){2, WG_FP32, .is_eager = true, .side = WG_HOST}, 1),
        1e-5);
    ck_assert_double_lt(distance(&network, fused, (wg_pass_spec){2, WG_FP16, .side = WG_HOST}, 1),
                        1e-2);
    wg_network_free(&network);
}
END_TEST

/* Its 3 x 6 pixels are those of the other's 6 x 7 that begin at row 1, column 1. */
START_TEST(one_sided_padding_moves_the_windows) {
    wg_network uneven =
        wg_expect_network("op,c,h,w,k,r,pad,pad_bottom,pad_right\nconv,2,4,5,3,3,1,0,2\n");
    wg_network even = wg_expect_network("op,c,h,w,k,r,pad\nconv,2,4,5,3,3,2\n");
    const wg_pass_spec spec = {1, WG_FP32, .side = WG_HOST};
    bench *a = set_up(&uneven, spec), *b = set_up(&even, spec);
    run(a);
    run(b);
    double *part = download(a, outcome_of(&a->pass)), *whole = download(b, outcome_of(&b->pass));
    ck_assert_int_eq(a->pass.tensors.items[outcome_of(&a->pass)].count, 54);
    for (int i = 0; i < 3 * 6 * 3; i++) {
        ck_assert_double_eq_tol(part[i], whole[(i / 18 + 1) * 21 + 3 + i % 18], 1e-5);
    }
    free(part);
    free(whole);
    tear_down(a);
    tear_down(b);
    wg_network_free(&uneven);
    wg_network_free(&even);
}
END_TEST

START_TEST(each_distinct_step_is_planned_once) {
    wg_network network =
        wg_expect_network("op,rows,in,out\nlinear,2,8,8\nlinear,,,8\nlinear,,,8\nlinear,,,4\n");
    bench *host = set_up(&network, (wg_pass_spec){1, WG_FP32, .side = WG_HOST});
    ck_assert_uint_eq(host->pass.steps.count, 4);
    ck_assert_uint_eq(host->planner.count, 2);
    ck_assert_ptr_eq(host->pass.steps.items[0].tuned, host->pass.steps.items[2].tuned);
    ck_assert_int_ne(host->pass.steps.items[0].tensors[1], host->pass.steps.items[2].tensors[1]);
    tear_down(host);
    wg_network_free(&network);
}
END_TEST

START_TEST(an_overflow_is_found) {
    wg_network network = wg_expect_network(wg_tiny_tokens);
    bench *host = set_up(&network, (wg_pass_spec){1, WG_FP16, .side = WG_HOST});
    wg_reason why = {{0}};
    uint64_t checksum = 0;
    wg_store(WG_FP16, wg_pass_array(&host->pass, host->pass.input).data, 3, HUGE_VAL);
    ck_assert(wg_enqueue_pass(&host->pass, NULL, &why));
    ck_assert(!wg_check_results(&host->pass, host->session.backend, &checksum, &why));
    wg_expect_within(why.text, "values of an output are not finite");
    tear_down(host);
    wg_network_free(&network);
}
END_TEST

static void expect_like_host(const wg_network *network, wg_pass_spec spec, wg_origin side,
                             double tolerance) {
    wg_pass_spec on_host = spec;
    on_host.side = WG_HOST;
    spec.side = side;
    ck_assert_double_lt(distance(network, on_host, spec, 1), tolerance);
}

/* Rounding moves some activations across a ramp's corner, which gradients feel. */
START_TEST(our_passes_match_the_hosts) {
    wg_network network = wg_expect_network(table_for(_i));
    expect_like_host(&network, (wg_pass_spec){2, .type = WG_FP16}, WG_OURS, 0.01);
    expect_like_host(&network, (wg_pass_spec){2, .type = WG_INT8}, WG_OURS, 0.1);
    expect_like_host(
        &network,
        (wg_pass_spec){2, WG_FP16, .trains = true, .recomputes = true, .micro_batches = 2}, WG_OURS,
        0.1);
    expect_like_host(&network, (wg_pass_spec){2, WG_FP32, .trains = true}, WG_OURS, 0.001);
    if (table_for(_i) == wg_tiny_tokens) {
        wg_network decoding = wg_expect_adapted(&network, (wg_adaptation){.decodes = true});
        expect_like_host(&decoding, (wg_pass_spec){3, .type = WG_FP16}, WG_OURS, 0.01);
        wg_network_free(&decoding);
    }
    wg_network_free(&network);
}
END_TEST

/* Without the libraries there is no baseline, and our kernels must not pass for one. */
START_TEST(the_vendors_passes_match_the_hosts_or_are_skipped) {
    wg_network network = wg_expect_network(table_for(_i));
    wg_pass_spec spec = {2, WG_FP16, .side = WG_VENDOR};
    bench *ours = set_up(&network, (wg_pass_spec){2, WG_FP16, .side = WG_OURS});
    wg_pass pass;
    wg_reason why = {{0}};
    if (wg_build_pass(&network, &spec, &ours->planner, &pass, &why) == WG_OK) {
        const wg_step *first = pass.steps.items;
        while (!wg_is_matmul(first)) {
            first++;
        }
        ck_assert_int_eq(first->tuned->operation.variant->origin, WG_VENDOR);
        expect_like_host(&network, spec, WG_VENDOR, 0.01);
        spec.trains = true;
        expect_like_host(&network, spec, WG_VENDOR, 0.1);
    } else {
        wg_expect_within(why.text, "the libraries take under half of its arithmetic");
    }
    wg_pass_free(&pass);
    tear_down(ours);
    wg_network_free(&network);
}
END_TEST

void wg_add_pass_tests(Suite *suite) {
    TCase *host = tcase_create("passes");
    tcase_add_loop_test(host, gradients_are_the_slopes_of_the_loss, 0, 2 * WG_TINY_TABLES);
    tcase_add_loop_test(host, recomputing_and_accumulating_keep_the_gradients, 0, WG_TINY_TABLES);
    tcase_add_test(host, fusing_and_narrow_types_keep_the_output);
    tcase_add_test(host, one_sided_padding_moves_the_windows);
    tcase_add_test(host, each_distinct_step_is_planned_once);
    tcase_add_test(host, an_overflow_is_found);
    suite_add_tcase(suite, host);

    TCase *ours = tcase_create("our passes");
    tcase_set_tags(ours, "sanitize");
    tcase_add_loop_test(ours, our_passes_match_the_hosts, 0, WG_TINY_TABLES);
    wg_add_gpu_tests(suite, ours);

    TCase *vendors = tcase_create("vendor passes");
    tcase_add_loop_test(vendors, the_vendors_passes_match_the_hosts_or_are_skipped, 1,
                        WG_TINY_TABLES);
    wg_add_gpu_tests(suite, vendors);
}
