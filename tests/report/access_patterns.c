/* What the findings on access patterns say of sectors, counters and energy. */
#include "bench/analysis/claims/answers.h"
#include "harness/base/words.h"
#include "tests/report/suite.h"

#define TIMES "time_us,time_lo_us,time_hi_us"
#define T(time) #time "," #time "," #time
#define FORMS "pattern,form,loads," TIMES ",predicted_sectors,sectors_per_request,dram_bytes"

/* The verdict, the answer and the remark, from our `ok` rows of the memory family. */
static const char *judge(const wg_claim *claim, const char *columns, const char *rows) {
    static char text[4096];
    snprintf(text, sizeof text, "family,variant,origin,status,%s\n", columns);
    for (wg_span rest = wg_span_of(rows), row; wg_next_word(&rest, " ", &row);) {
        wg_append(text, sizeof text, "memory,auto,ours,ok,%.*s\n", (int)row.length, row.start);
    }
    wg_put_run_file("run", "environment.csv", WG_TEST_CARD);
    wg_put_run_file("run", "memory.csv", text);
    wg_reported_run run;
    wg_reason why;
    ck_assert_msg(wg_load_reported_run("run", &run, &why), "%s", why.text);
    wg_finding finding = wg_judge_claim(claim, &run);
    snprintf(text, sizeof text, "%s|%s|%s", wg_verdict_names[finding.verdict],
             wg_answer_of(&finding).text, finding.remark);
    wg_free_finding(&finding);
    wg_free_reported_run(&run);
    return text;
}

/* clang-format off */
START_TEST(wide_words_depend_on_the_bytes_in_flight_only_if_loads_change_the_ratio) {
    const char *said = judge(&wg_claim_wide_word, FORMS,
        "chirp,word,1," T(750) ",8,8,2e9 chirp,shuffle,1," T(1000) ",4,4,2e9 "
        "chirp,word,4," T(780) ",8,8,2e9 chirp,shuffle,4," T(780) ",4,4,2e9");
    wg_expect_within(said, "depends|No, but the ratio depends on the bytes in flight: ");
    wg_expect_within(said, "from 0.750" X " (chirp, fp32, loads in flight 1) to 1.000" X);
    wg_expect_within(said, "2.00" X " the sectors per request (8 against 4), and 1.000" X " the DRAM");
    said = judge(&wg_claim_wide_word, FORMS,
        "chirp,word,1," T(750) ",8,, chirp,shuffle,1," T(750) ",4,, "
        "chirp,word,4," T(780) ",8,, chirp,shuffle,4," T(790) ",4,, "
        "double,word,1," T(500) ",8,, double,half,1," T(700) ",4,,");
    wg_expect_within(said, "does not hold|No: ");
    wg_expect_within(said, "(8 against 4).|");
}
END_TEST

START_TEST(the_warning_is_explained_by_counters_or_else_by_predictions) {
    const char *said = judge(&wg_claim_uncoalesced_warning, FORMS ",stride,work_bytes",
        "chirp,word,1," T(750) ",8,7.9,2e9,1,8 chirp,scalars,1," T(750) ",8,8,2e9,1,8 "
        "chirp,shuffle,1," T(990) ",4,4,2e9,1,8 "
        "stride,any,0," T(100) ",4,,,1,8 stride,any,0," T(75) ",8,,,2,4");
    wg_expect_within(said, "does not hold|No: ");
    wg_expect_within(said, "with 1.000" X " the DRAM bytes; ");
    wg_expect_within(said, "a stride of 2, they take 1.50" X);
    wg_expect_within(said, "word 7.9 (2000 MB of DRAM traffic), scalars 8 (2000 MB");
    said = judge(&wg_claim_uncoalesced_warning, FORMS,
        "chirp,word,1," T(750) ",8,, chirp,scalars,1," T(750) ",8,, "
        "chirp,word,4," T(700) ",8,, chirp,scalars,4," T(990) ",8,,");
    wg_expect_within(said, "depends|It depends on the type and the loads in flight: ");
    wg_expect_within(said, "word 8 (predicted), scalars 8 (predicted).");
}
END_TEST

START_TEST(structures_may_cost_only_their_unused_fields) {
    const char *said = judge(&wg_claim_array_of_structures, "pattern,form,fields,used_fields," TIMES
        ",dram_bytes",
        "fields,aos,4,0," T(100) ", fields,soa,4,0," T(100) ", fields,staged,4,0," T(102) ", "
        "fields,aos,8,1," T(45) ",9 fields,soa,8,1," T(10) ",2");
    wg_expect_within(said, "depends|It depends on how many of the fields are used: ");
    wg_expect_within(said, "or fewer takes 4.50" X ", with 4.50" X " the DRAM bytes; "
                           "every field, staged in shared memory, takes 1.020" X);
    said = judge(&wg_claim_array_of_structures, "pattern,form,fields,used_fields," TIMES,
        "fields,aos,8,1," T(45) " fields,soa,8,1," T(10));
    wg_expect_within(said, "aos and soa, with every field used. So far: updating half of the fields");
}
END_TEST

START_TEST(a_bank_conflict_is_given_by_its_degree) {
    const char *columns = "pattern,form,stride,bytes," TIMES ",bank_conflicts";
    ck_assert_str_eq(judge(&wg_claim_bank_conflict, columns,
        "banks,any,1,1280," T(10) ",0 banks,any,6,1280," T(20) ",10 "
        "banks,any,32,1280," T(310) ",310 banks,any,33,1280," T(10) ",0 "
        "transpose,shared,1,4096," T(15) ", transpose,padded,1,4096," T(10) ","),
        "holds|Shared-memory bandwidth: reads with the worst conflict take 31.0" X " the time of "
        "those with none (32-way, 31 conflicts counted per read); a 2-way conflict takes 2.00" X
        "; a whole transpose takes 1.50" X " without padding.|");
    wg_expect_within(judge(&wg_claim_bank_conflict, columns,
        "banks,any,1,1280," T(10) ", banks,any,2,1280," T(10) ","), "does not hold|Nothing: ");
    wg_expect_within(judge(&wg_claim_bank_conflict, columns,
        "banks,any,2,1280," T(20) ", banks,any,4,1280," T(40) ","), "not run|");
}
END_TEST

START_TEST(energy_is_given_where_the_card_reported_it) {
    const char *said = judge(&wg_claim_scatter, "name,pattern,mode," TIMES ",pj_per_byte",
        "dense,copy,sustained," T(10) ",150 sparse,stride,sustained," T(10) ",620 "
        "brief,read,burst," T(10) ",");
    wg_expect_within(said, "per useful byte: 150 pJ (dense), 620 pJ (sparse).");
}
END_TEST
/* clang-format on */

TCase *wg_report_access_pattern_tests(void) {
    TCase *tests = wg_scratch_tests("access patterns");
    tcase_add_test(tests, wide_words_depend_on_the_bytes_in_flight_only_if_loads_change_the_ratio);
    tcase_add_test(tests, the_warning_is_explained_by_counters_or_else_by_predictions);
    tcase_add_test(tests, structures_may_cost_only_their_unused_fields);
    tcase_add_test(tests, a_bank_conflict_is_given_by_its_degree);
    tcase_add_test(tests, energy_is_given_where_the_card_reported_it);
    return tests;
}
