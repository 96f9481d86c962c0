/* Worked examples and seeded sizes, for the compute families' own tests. */
#include <math.h>
#include <stdlib.h>

#include "harness/plan/cases.h"
#include "tests/support/families.h"

enum { EXAMPLE_SEED = 7, TILE = 64 };

int wg_draw_multiple(uint64_t *random, int unit, int most) {
    if (most >= TILE + unit && wg_random_below(random, 2) == 0) {
        const int64_t edge = TILE * (1 + wg_random_below(random, (most - unit) / TILE));
        return (int)(edge + unit * (wg_random_below(random, 3) - 1));
    }
    return unit * (1 + (int)wg_random_below(random, most / unit));
}

int wg_draw_size(uint64_t *random, int most) {
    return wg_draw_multiple(random, 1, most);
}

void wg_open_example(wg_example *example, const wg_family *family, const char *flags) {
    *example = (wg_example){.family = family, .problem = calloc(1, family->problem_size)};
    ck_assert_ptr_nonnull(example->problem);
    wg_case point;
    wg_reason why;
    ck_assert_msg(wg_parse_case(family, flags, &point, &why) &&
                      family->describe(&point, example->problem, &example->work, &why),
                  "%s: %s", flags, why.text);
    example->inputs = wg_inputs_create(&example->work, WG_RANDOM, 1, EXAMPLE_SEED);
    ck_assert_ptr_nonnull(example->inputs);
    for (int i = 0; i < WG_MAX_OPERANDS; i++) {
        wg_read_input(example->inputs, i, 0, 1, WG_EXAMPLE_SIZE, example->in[i]);
    }
}

void wg_close_example(wg_example *example) {
    wg_inputs_destroy(example->inputs);
    free(example->problem);
    *example = (wg_example){0};
}

static int output_of(const wg_example *example) {
    int operand = 0;
    while (example->work.operands[operand].role != WG_OUTPUT) {
        operand++;
    }
    return operand;
}

wg_sample wg_example_sample(const wg_example *example, int64_t index) {
    wg_sample sample = {.index = index};
    ck_assert(example->family->reference(example->problem, example->inputs, output_of(example),
                                         &sample, 1));
    return sample;
}

bool wg_example_accepts(const wg_example *example, int64_t index, double got) {
    const wg_sample sample = wg_example_sample(example, index);
    const double tolerance = example->work.operands[output_of(example)].tolerance;
    return fabs(got - sample.value) <= tolerance * fmax(fabs(sample.value), sample.scale);
}

void wg_expect_reference(const wg_example *example, int64_t index, double value) {
    const double got = wg_example_sample(example, index).value;
    ck_assert_msg(fabs(got - value) < 1e-12, "element %d of the reference is %.15g, not %.15g",
                  (int)index, got, value);
}
