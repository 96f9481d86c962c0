/* The columns of shapes files, through the real families. */
#include "harness/base/hash.h"
#include "harness/plan/shapes.h"
#include "kernels/attention/attention.h"
#include "kernels/conv/conv.h"
#include "kernels/gemm/gemm.h"
#include "tests/import/suite.h"
#include "tests/support/invoke.h"

#include <ctype.h>
#include <stdlib.h>

#define GEMM &wg_gemm_family
#define CONV &wg_conv_family
#define ATTENTION &wg_attention_family

typedef struct {
    const wg_family *family;
    const char *text, *expected;
} example;

static wg_notes notes;

/* The first case's given axes, as "m=1 n=2", or the refusal. */
static const char *read_first(const wg_family *family, const char *content) {
    static char spelt[WG_CASE_NAME_SIZE];
    static wg_reason why;
    wg_text text;
    wg_shapes shapes = {0};
    wg_cases cases = {0};
    wg_case_names names = {0};
    const bool is_read = wg_text_copy("f", content, strlen(content), &text, &why) &&
                         wg_read_shapes(family, &text, &shapes, &why) &&
                         wg_expand_shapes(&shapes, &(wg_axis_flags){0}, &cases, &names, &why);
    const char *outcome =
        is_read ? wg_format_case(family, &cases.points[0], cases.given, spelt) : why.text;
    notes = shapes.notes;
    free(names.items);
    wg_cases_free(&cases);
    wg_table_free(shapes.table);
    free(text.bytes);
    return outcome;
}

#define MIXED                                                                                      \
    "Family,m,k,c,groups,seq,pass,layout,calls,observed_us\nconv,,8,4,2,,dgrad,nchw,3,1.5\n"       \
    "GEMM,5,6,,,,,tn,2,7.25\nattention,,,,,9,bwd,,1,\n"

static const example READ[] = {
    {GEMM, MIXED, "m=5 k=6 layout=tn"},
    {CONV, MIXED, "c=4 k=8 groups=2 pass=dgrad layout=nchw"},
    {ATTENTION, MIXED, "seq=9 pass=bwd"},
    {ATTENTION, "seq,is_causal,sliding_window\n64,1,16\n", "seq=64 causal=1 window=16"},
    {ATTENTION, "seq,sliding_window,page_size\n64,None,16\n", "seq=64 window=0 page=16"},
    {GEMM, "family,m\nllama,3\n", "m=3"},
    {GEMM, "family,m\nconv,2\n,3\ngemm,4\n", "m=3"},
    {CONV, "batch,cin,cout,height,kernel_size\n8,24,40,30,5\n", "batch=8 c=24 h=30 k=40 r=5 s=5"},
    {CONV, "in_channels,kernel_size,stride,padding\n8,\"(1, 7)\",2x1,\"[0,3]\"\n",
     "c=8 r=1 s=7 stride_h=2 stride_w=1 pad_h=0 pad_w=3"},
    {CONV, "stride_w,Vertical Stride\n2,3\n", "stride_h=3 stride_w=2"},
    {CONV, "c,Horizontal Stride\n2,3\n", "c=2 stride_w=3"},
    {CONV, "c,kernel,bias,channels_last\n2,5,True,no\n", "c=2 r=5 s=5 layout=nchw epilogue=bias"},
    {CONV, "c,kernel,time_ms\n2,sm90_xmma_fprop,3\n", "c=2"},
    {CONV, "c,memory_format,direction,group\n4,torch.channels_last,backward data,2\n",
     "c=4 groups=2 pass=dgrad layout=nhwc"},
    {GEMM, "batch_size,in_features,out_features\n64,32,16\n", "m=64 n=16 k=32"},
    {GEMM, "batch_size,seq_len,in_features\n8,128,32\n", "m=128 k=32 batch=8"},
    {GEMM, "m,a_t,b_t\n64,true,false\n", "m=64 layout=tn"},
    {GEMM, "m,transB\n64,1\n", "m=64 layout=nt"},
    {GEMM, "m,trans_a\n64,0\n", "m=64 layout=nn"},
    {GEMM, "m,alpha,beta,precision\n64,1.0,0,half\n", "m=64 dtype=fp16"},
    {GEMM, "# Shapes\n\n| **M** | N | ms |\n|--:|:-:|---|\n| 72 | 4,096 | a \\| b |\n",
     "m=72 n=4096"},
    {GEMM, "m | n\n--- | ---\n1 | 2\n", "m=1 n=2"},
    {GEMM, "[draft] shapes\nm,n\n1,2\n", "m=1 n=2"},
    {GEMM, "m,variant,status,time_us,mode,new_figure,note\n3,sm90,ok,1.5,burst,7,\n", "m=3"},
    {ATTENTION, "numHeads,num_key_value_heads,hdim,is_causal,dropout_p\n8,2,160,True,0.0\n",
     "heads=8 kv_heads=2 head_dim=160 causal=1"}};

START_TEST(the_frameworks_names_are_read) {
    ck_assert_str_eq(read_first(READ[_i].family, READ[_i].text), READ[_i].expected);
}

static const example REFUSED[] = {
    {ATTENTION, "seq,window_size\n4096,-1\n4096,256\n",
     "f:3: column 2 (window_size): '256' cannot"},
    {ATTENTION, "seq,dropout_p\n64,0.125\n", "'0.125' cannot be measured"},
    {ATTENTION, "seq,mode\n64,backward\n", "unknown column 'mode', which may change the work"},
    {ATTENTION, "seq,d_model\n64,768\n", "'d_model', which"},
    {ATTENTION, "heads,time\n8,768\n", "'time', which"},
    {ATTENTION, "seq,time_dim\n64,768\n", "'time_dim', which"},
    {ATTENTION, "seq,attention\n64,causal self attention\n", "'attention', which"},
    {ATTENTION, "seq,extras\n64,with a sliding window\n", "'extras', which"},
    {ATTENTION, "seq,mask kind\n64,sliding window\n", "'mask kind', which"},
    {ATTENTION, "seq,head_dim_v\n64,32\n", "'head_dim_v', which"},
    {ATTENTION, "heads,xseq\n4,32\n", "'xseq', which"},
    {ATTENTION, "seq,haeds\n64,4\n", "did you mean 'heads'?"},
    {ATTENTION, "heads,num_heads\n4,8\n", "'num_heads' sets what an earlier column sets ('heads')"},
    {CONV, "c,stride_h,stride_d\n4,1,2\n", "'stride_d', which"},
    {CONV, "c,stride1\n4,2\n", "'stride1', which"},
    {CONV, "c,in_chanels\n4,2\n", "did you mean 'in_channels'?"},
    {CONV, "c;pad\n4;1,0\n", "may be one value or several"},
    {CONV, "c,kernel_size\n4,3x3x3\n", "'3x3x3' is not a whole number"},
    {CONV, "c,params\n4,stride=2\n", "'params', which"},
    {CONV, "c,kernels\n4,32\n", "'kernels', which"},
    {CONV, "c,kernel\n4,n/a\n4,5\n", "f:2: column 2 (kernel): 'n/a'"},
    {CONV, "c,time dilation\n4,3\n", "'time dilation', which"},
    {CONV, "c,layer\n4,conv 7x7 stride 2\n", "'layer', which"},
    {GEMM, "m,params\n4,{'bias': True}\n", "'params', which"},
    {GEMM, "m,bits\n4,8\n", "'bits', which"},
    {GEMM, "m,fusion\n4,bias and relu\n", "'fusion', which"},
    {GEMM, "m,quantization\n4,int8 weights only\n", "'quantization', which"},
    {GEMM, "m,case\n4,fp16\n4,fp4\n4,int8\n", "'case', which"},
    {GEMM, "m,test\n4,TN fp16\n", "'test', which"},
    {GEMM, "m,lda\n4,8\n", "'lda', which"},
    {GEMM, "m,scaling\n4,per row\n", "'scaling', which"},
    {GEMM, "m,density\n4,0.125\n", "'density', which"},
    {GEMM, "m,category\n4,fp32\n", "'category', which"},
    {GEMM, "m,transa\n4,T\n", "'T' is neither true nor false"},
    {GEMM, "m,layout,trans_a\n4,nn,1\n", "sets what an earlier column sets"},
    {GEMM, "m,variant,time_us,note,split_k\n3,sm90,1.5,,4\n", "'split_k', which"},
    {GEMM, "{\"m\": 1, \"n\": 2}\n{\"m\": 3}\n", "f: JSON is not read"},
    {GEMM, "[\n  [1, 2, 3]\n]\n", "f: JSON is not read"}};

START_TEST(what_may_change_the_work_is_refused) {
    wg_expect_within(read_first(REFUSED[_i].family, REFUSED[_i].text), REFUSED[_i].expected);
}

START_TEST(measurements_and_labels_are_named_and_ignored) {
    static const char *const columns[][2] = {{"ms", "3"},
                                             {"Time (us)", "12"},
                                             {"cuBLAS TFLOP/s", "700"},
                                             {"tokens/s", "900"},
                                             {"peak_mem_mb", "512"},
                                             {"H100", "12.37"},
                                             {"remarks", "none"},
                                             {"note lda", "8"},
                                             {"Bemerkung", "viel zu langsam"},
                                             {"Unnamed: 0", "0"},
                                             {"model", "llama-3-8b"},
                                             {"calls", "32"},
                                             {"not filled in", ""},
                                             {"error", "none"},
                                             {"time per batch", "3"},
                                             {"layer", "attn bias"},
                                             {"backend", "triton"},
                                             {"A100", "1.5"},
                                             {"why", "slow at a large m"}};
    for (size_t i = 0; i < WG_COUNT(columns); i++) {
        char text[WG_TEXT_SIZE];
        snprintf(text, sizeof text, "m,%s\n5,%s\n", columns[i][0], columns[i][1]);
        ck_assert_str_eq(read_first(GEMM, text), "m=5");
        wg_expect_within(notes.items[0].text, columns[i][0]);
    }
}

static const wg_family *const FAMILIES[] = {GEMM, CONV, ATTENTION};

/* Whatever a column of sizes is called, it sets an axis or stops the run, unless the damage
 * makes it a unit or a label. */
START_TEST(a_damaged_heading_is_never_ignored_or_misdirected) {
    const wg_family *family = FAMILIES[_i];
    uint64_t random = (uint64_t)_i;
    int hints = 0;
    for (int trial = 0; trial < 500; trial++) {
        const wg_axis *axis =
            &family->axes[1 + wg_random_below(&random, (int64_t)family->axis_count - 1)];
        char heading[WG_NAME_SIZE], text[WG_TEXT_SIZE];
        const int length = (int)strlen(axis->name);
        const int at = (int)wg_random_below(&random, length);
        snprintf(heading, sizeof heading, "%.*s%c%s", at, axis->name,
                 (char)('a' + wg_random_below(&random, 26)), axis->name + at + trial % 2);
        snprintf(text, sizeof text, "%s,%s\n1,1\n", family->axes[0].name, heading);
        const char *outcome = read_first(family, text);
        const char *hint = strstr(outcome, "did you mean '");
        if (hint) {
            hint += strlen("did you mean '");
            const wg_span meant = {hint, strcspn(hint, "'")};
            ck_assert_msg(wg_span_is(meant, axis->name) ||
                              wg_find_axis(family, meant) == WG_NO_WORD,
                          "%s", outcome);
            hints++;
        }
        ck_assert_msg(notes.count == 0 || wg_names_match_key("ms,ns,us,vs,no,sec", heading),
                      "%s is ignored", heading);
    }
    ck_assert_int_gt(hints, 50);
}

/* An entry is passed over only if another column has its axes, and an axis's own name never is. */
START_TEST(every_synonym_can_be_reached) {
    const wg_family *family = FAMILIES[_i];
    for (size_t i = 0; i < family->synonym_count; i++) {
        const wg_synonym *synonym = &family->synonyms[i];
        ck_assert((wg_listed_axes(family, synonym->axes) != 0) != (synonym->only != NULL));
        wg_span rest = wg_span_of(synonym->names);
        for (wg_span name; wg_next_item(&rest, ',', &name);) {
            char key[WG_NAME_SIZE];
            wg_heading_key(name, key);
            for (size_t other = 0; other < i; other++) {
                const wg_synonym *earlier = &family->synonyms[other];
                ck_assert_msg(!wg_names_match_key(earlier->names, key) ||
                                  (earlier->axes && strcmp(earlier->names, synonym->names) == 0),
                              "%s", key);
            }
            for (size_t axis = 0; axis < family->axis_count; axis++) {
                ck_assert_msg(!wg_names_match_key(family->axes[axis].name, key), "%s", key);
            }
        }
    }
}

START_TEST(any_saved_form_gives_the_same_case) {
    static const char *const forms[][3] = {
        {"", ",", ""}, {"", " ; ", ";"}, {"\"", "\"\t\"", "\""}, {"| ", " | ", " |"}};
    static const char *const ends[] = {"\n", "\r\n", "\r", "\n\n"};
    static const char *const titles[] = {"", "\xEF\xBB\xBF", "Our shapes\n\n", "# m, n\n"};
    uint64_t random = 5;
    for (int trial = 0; trial < 300; trial++) {
        const char *const *form = forms[wg_random_below(&random, WG_COUNT(forms))];
        const char *end = ends[wg_random_below(&random, WG_COUNT(ends))];
        const int seq = 1 + (int)wg_random_below(&random, 9999);
        char heading[] = "kv_heads", text[WG_TEXT_SIZE], expected[WG_TEXT_SIZE];
        for (char *c = heading; *c; c++) {
            *c = (char)(wg_random_below(&random, 2) ? *c : *c == '_' ? ' ' : toupper(*c));
        }
        snprintf(text, sizeof text, "%s%sseq_len%s%s%s%s%s%d%s4%s%s",
                 titles[wg_random_below(&random, WG_COUNT(titles))], form[0], form[1], heading,
                 form[2], end, form[0], seq, form[1], form[2], trial % 2 ? end : "");
        snprintf(expected, sizeof expected, "kv_heads=4 seq=%d", seq);
        ck_assert_str_eq(read_first(ATTENTION, text), expected);
    }
}

TCase *wg_column_tests(void) {
    TCase *tests = tcase_create("columns");
    tcase_add_loop_test(tests, the_frameworks_names_are_read, 0, WG_COUNT(READ));
    tcase_add_loop_test(tests, what_may_change_the_work_is_refused, 0, WG_COUNT(REFUSED));
    tcase_add_test(tests, measurements_and_labels_are_named_and_ignored);
    tcase_add_loop_test(tests, a_damaged_heading_is_never_ignored_or_misdirected, 0,
                        WG_COUNT(FAMILIES));
    tcase_add_loop_test(tests, every_synonym_can_be_reached, 0, WG_COUNT(FAMILIES));
    tcase_add_test(tests, any_saved_form_gives_the_same_case);
    return tests;
}
