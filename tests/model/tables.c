/* Reading layer tables, and adapting them. */
#include "tests/model/suite.h"

#include "tests/support/invoke.h"

#include <stdlib.h>

static wg_network builtin(const char *name) {
    wg_network network;
    wg_notes notes = {0};
    wg_reason why = {{0}};
    ck_assert_msg(wg_load_network(name, &network, &notes, &why), "%s", why.text);
    ck_assert_msg(notes.count == 0, "%s: %s", name, notes.items[0].text);
    return network;
}

static const wg_layer *layer_named(const wg_network *network, const char *name) {
    for (int i = 0; i < network->count; i++) {
        if (strcmp(network->layers[i].name, name) == 0) {
            return &network->layers[i];
        }
    }
    ck_abort_msg("no layer %s", name);
    return network->layers;
}

/* Multiply-adds of convolutions and linear layers, and of attention less what its mask hides. */
static const struct {
    const char *name;
    double weights, gmacs;
    int outputs;
} PUBLISHED[] = {
    {"resnet50", 25557032, 4.089, 1},
    {"mobilenet-v2", 3504872, 0.301, 1},
    {"yolov4-tiny", 6056606, 3.454, 2},
    {"yolov5s", 7235389, 8.217, 3},
    {"vit-b16", 86415592, 17.564, 1},
    {"jasper10x5dr", 332632349, 83.128, 1},
    {"bert-base", 85054464, 11.174, 1},
    {"gpt2-small", 123653376, 32.832 - 12 * 768 * 256 * 255e-9, 1},
    {"llama3-8b-block", 218112000, 481.036 - 4096e-9 * 2048 * 2047, 1},
};

START_TEST(built_in_networks_have_their_published_sizes) {
    wg_network network = builtin(PUBLISHED[_i].name);
    wg_pass pass = wg_expect_unplanned(&network, (wg_pass_spec){.batch = 1, .type = WG_FP16});
    double flops = 0;
    int outputs = 0;
    for (size_t i = 0; i < pass.steps.count; i++) {
        flops += pass.steps.items[i].flops;
        ck_assert_msg(pass.steps.items[i].bytes > 0, "%s is no valid case",
                      pass.steps.items[i].flags);
    }
    for (int i = 0; i < network.count; i++) {
        outputs += network.layers[i].last_reader == WG_NO_LAYER;
        ck_assert_int_eq(network.layers[i].op == WG_LAYER_INPUT, i == 0);
    }
    ck_assert_double_eq(wg_count_weights(&network), PUBLISHED[_i].weights);
    ck_assert_double_eq_tol(flops / 2e9, PUBLISHED[_i].gmacs, 0.001);
    ck_assert_int_eq(outputs, PUBLISHED[_i].outputs);
    wg_pass_free(&pass);
    wg_network_free(&network);
}
END_TEST

static const struct {
    const char *name;
    wg_adaptation wanted;
    const char *layer;
    wg_extent out;
} ADAPTED[] = {
    {"resnet50", {.size = 320}, "layer4.2.conv3", {10, 10, 2048}},
    {"resnet50", {.size = 320, .classes = 10}, "fc", {1, 1, 10}},
    {"yolov5s", {.size = 384, .width = 640}, "detect.p3", {48, 80, 255}},
    {"vit-b16", {.size = 384}, "layer3.fc1", {1, 577, 3072}},
    {"yolov5s", {.size = 320, .classes = 20}, "detect.p3", {40, 40, 75}},
    {"yolov4-tiny", {.multiple = 8}, "conv29", {13, 13, 256}},
    {"jasper10x5dr", {.seq = 100}, "decoder", {1, 50, 29}},
    {"gpt2-small", {.seq = 1024, .multiple = 8}, "lm_head", {1, 1024, 50264}},
    {"llama3-8b-block", {.decodes = true}, "gate_up", {1, 1, 14336}},
};

START_TEST(adaptations_reach_every_layer) {
    wg_network network = builtin(ADAPTED[_i].name);
    wg_network adapted = wg_expect_adapted(&network, ADAPTED[_i].wanted);
    ck_assert_mem_eq(&layer_named(&adapted, ADAPTED[_i].layer)->out, &ADAPTED[_i].out,
                     sizeof(wg_extent));
    wg_network_free(&adapted);
    wg_network_free(&network);
}
END_TEST

static const struct {
    const char *name;
    wg_adaptation wanted;
    const char *cause;
} UNSUITED[] = {
    {"bert-base", {.size = 64}, "takes --seq, not --size"},
    {"resnet50", {.seq = 64}, "takes --size, not --seq"},
    {"bert-base", {.classes = 2}, "no classifier"},
    {"bert-base", {.decodes = true}, "attention is causal"},
    {"yolov5s",
     {.size = 100},
     "layer 'csp13.cv1': it joins 'up11', of 8 x 8, to 'csp6.cv3', of 7 x 7"},
    {"vit-b16", {.size = 8}, "window is larger"},
    {"resnet50", {.size = 1 << 20}, "too many"},
};

START_TEST(an_adaptation_that_cannot_be_says_why) {
    wg_network network = builtin(UNSUITED[_i].name), adapted;
    wg_reason why = {{0}};
    ck_assert(!wg_adapt_network(&network, &UNSUITED[_i].wanted, &adapted, &why));
    wg_expect_within(why.text, UNSUITED[_i].cause);
    wg_network_free(&adapted);
    wg_network_free(&network);
}
END_TEST

START_TEST(a_spreadsheets_table_is_read) {
    wg_network network = wg_expect_network("\xEF\xBB\xBFMy network\r\n\r\n"
                                           "Op;Name;Rows;In;Out;Act;Residual;Remarks\r\n"
                                           "# the first block\r\n"
                                           " Linear ;first layer;4;1 024;1024,0;GELU;;wide\r\n"
                                           "linear;;;;1024;;TRUE;\r\n;;;;;;;\r\n");
    ck_assert_int_eq(network.count, 3);
    ck_assert_int_eq(network.layers[1].act, WG_EPILOGUE_GELU);
    ck_assert_int_eq(network.layers[2].in.c, 1024);
    ck_assert_int_eq(network.layers[2].added, 0);
    wg_network_free(&network);
}
END_TEST

START_TEST(edges_are_guessed_from_sizes) {
    wg_network network = wg_expect_network("op,name,c,h,k,stride,residual\n"
                                           "conv,a,3,8,4,,\nconv,b,4,8,6,2,\n"
                                           "conv,shortcut,4,8,6,2,1\nconv,joined,12,4,2,,\n");
    ck_assert_ptr_eq(&network.layers[layer_named(&network, "shortcut")->edges[0].layer],
                     layer_named(&network, "a"));
    ck_assert_ptr_eq(&network.layers[layer_named(&network, "shortcut")->added],
                     layer_named(&network, "b"));
    ck_assert_int_eq(network.layers[layer_named(&network, "joined")->edges[0].layer].op,
                     WG_LAYER_INPUT);
    wg_network_free(&network);
}
END_TEST

START_TEST(a_network_may_have_several_inputs) {
    wg_network network = wg_expect_network("op,name,rows,in,out,input\n"
                                           "input,words,4,8,,\ninput,places,4,2,,\n"
                                           "linear,both,,,3,words places\n");
    wg_network longer = wg_expect_adapted(&network, (wg_adaptation){.seq = 6});
    ck_assert_int_eq(longer.count, 3);
    ck_assert_mem_eq(&longer.layers[2].in, (&(wg_extent){1, 6, 10}), sizeof(wg_extent));
    wg_network_free(&longer);
    wg_network_free(&network);
}
END_TEST

#define HEAD "op,name,c,h,k,r,groups,act,residual,input,add\nconv,a,3,8,4,,,,,,\n"

static const char *const FAULTY[][2] = {
    {"name,c\na,3\n", "table:1: a layer table needs a header with the column 'op'"},
    {"op,c\n", "no layers follow"},
    {"op,c,h,k,count\nconv,4,8,4,6\n", "(count): '6' cannot be measured"},
    {"op,rows,in,out,groups\nlinear,4,8,8,2\n", "table:2: linear takes no groups"},
    {"op,grups\nconv,1\n", "did you mean 'groups'"},
    {"op,stride,stride_h\nconv,1,1\n", "sets what an earlier column sets ('stride')"},
    {"op,c,h,k,ceil_mode\nconv,3,8,4,1\n", "unknown column 'ceil_mode', which may change"},
    {HEAD "conv,a,,,4,,,,,,\n", "table:3: the name 'a' is ambiguous: the layer on line 2"},
    {"op,in_channels,h,out_channels,kernel_size\nconv,3,8,4,1x9\n", "window is larger"},
    {"op,k\nconv,4\n", "table:2: the first layer, and any input, must give its size"},
    {HEAD "lstm,b,,,,,,,,,\n", "table:3: column 1 (op): 'lstm' is not one of"},
    {HEAD "conv,b,,,-4,,,,,,\n", "table:3: column 5 (k)"},
    {HEAD "conv,b,,,,,,,,,\n", "conv needs 'k'"},
    {HEAD "conv,b,5,8,4,,,,,,\n", "not those of its input 'a': 4 channels of 8 x 8"},
    {HEAD "conv,b,,,4,9,,,,,\n", "window is larger"},
    {HEAD "conv,b,,,6,,4,,,,\n", "groups 4 must divide"},
    {HEAD "conv,b,,,4,,,,,b,\n", "no earlier layer is named 'b'"},
    {HEAD "conv,b,,,4,,,,,a[2:5],\n", "slice passes the 4 channels"},
    {HEAD "conv,b,,,4,,,,,a[2:2],\n", "is no slice"},
    {HEAD "conv,b,,,5,,,,,,a\n", "adds 'a'"},
    {HEAD "conv,b,,,5,,,,1,,\n", "no earlier output has the size of this residual"},
    {HEAD "conv,b,,,5,,,swiglu,,,\n", "even number"},
    {HEAD "mul,b,,,,,,,,a,\n", "mul needs two names"},
    {HEAD "mul,b,,,,,,,,a a[0:2],\n", "64 rows of 2, which do not broadcast to 64 of 4"},
    {"op,c,h,norm,groups\nnorm,6,4,group,4\n", "groups 4 must divide its 6 channels"},
    {"op,c,h,k,transposed,out_pad\nconv,4,4,4,1,1\n", "less than its stride"},
    {"op,c,h,k,transposed,pad\nconv,4,4,4,1,2\n", "leaves no output"},
    {"op,c,h,k,transposed,pad_right\nconv,4,4,4,1,1\n", "unequal padding goes with"},
    {"op,rows,in,out,gate\nlinear,4,4,4,sigmoid\n", "'gate' goes with mul"},
    {"op,c,h,r,pad_bottom\nmaxpool,4,4,2,2\n", "larger than its padding"},
    {"op,c,h,pad\ncrop,4,4,2\n", "crops all"},
    {"op,c,h,dims,order\npermute,4,4,2 2,1 1\n", "names each once"},
    {"op,c,h,dims,order\npermute,4,4,2 3,1 0\n", "64 elements are no multiple"},
    {"op,c,h,out\nreshape,4,4,5\n", "64 elements are no multiple"},
    {"op,seq,heads,head_dim,window\nattention,9,1,8,4\n", "window of 4 must divide the 9"},
    {"op,seq,heads,head_dim,kv_seq\nattention,9,1,8,4\n", "inputs give 9 keys"},
};

START_TEST(a_faulty_table_says_where_and_why) {
    wg_text text;
    wg_network network;
    wg_reason why = {{0}};
    ck_assert(wg_text_copy("table", FAULTY[_i][0], strlen(FAULTY[_i][0]), &text, &why));
    ck_assert(!wg_read_network(&text, &network, &(wg_notes){0}, &why));
    wg_expect_within(why.text, FAULTY[_i][1]);
    wg_network_free(&network);
    free(text.bytes);
}
END_TEST

/* Whatever is accepted must lower to steps that their families accept too. */
START_TEST(damaged_tables_are_refused_or_make_sense) {
    static const char letters[] = "0123456789,,,,[: ]\n";
    uint64_t random = (uint64_t)_i;
    int accepted = 0;
    for (int trial = 0; trial < 400; trial++) {
        const char *table = wg_tiny_tables[_i];
        wg_text text;
        wg_network network;
        wg_reason why = {{0}};
        ck_assert(wg_text_copy("table", table, strlen(table), &text, &why));
        char *place = text.bytes + wg_random_below(&random, (int64_t)text.size);
        place += trial % 2 ? strcspn(place, "0123456789") : 0;
        *place = (char)(*place ? letters[wg_random_below(&random, sizeof letters - 1)] : '\0');
        if (wg_read_network(&text, &network, &(wg_notes){0}, &why)) {
            wg_pass pass =
                wg_expect_unplanned(&network, (wg_pass_spec){2, WG_FP16, .trains = true});
            for (size_t i = 0; i < pass.steps.count; i++) {
                ck_assert_msg(pass.steps.items[i].bytes > 0, "%s is no valid case",
                              pass.steps.items[i].flags);
            }
            accepted++;
            wg_pass_free(&pass);
        } else {
            wg_expect_within(why.text, "table:");
        }
        wg_network_free(&network);
        free(text.bytes);
    }
    ck_assert_int_gt(accepted, 20);
}
END_TEST

static wg_digest digest_of(const char *table) {
    wg_network network = wg_expect_network(table);
    const wg_digest digest = wg_network_digest(&network);
    wg_network_free(&network);
    return digest;
}

#define HEADER "op,name,rows,in,out,act,bias,input,add,embeddings\n"

static const char *const OTHER_NETWORKS[] = {
    HEADER "linear,a,8,64,64,gelu,,,,\nlinear,b,,,32,,,,,\n",
    HEADER "linear,a,9,64,64,gelu,,,,\nlinear,b,,,64,,,,,\n",
    HEADER "linear,a,8,64,64,gelu_new,,,,\nlinear,b,,,64,,,,,\n",
    HEADER "linear,a,8,64,64,gelu,0,,,\nlinear,b,,,64,,,,,\n",
    HEADER "linear,a,8,64,64,gelu,,,,100\nlinear,b,,,64,,,,,\n",
    HEADER "linear,a,8,64,64,gelu,,,,\nlinear,b,,,64,,,input,,\n",
    HEADER "linear,a,8,64,64,gelu,,,,\nlinear,b,,,64,,,,input,\n",
};

START_TEST(a_digest_follows_the_layers_alone) {
    const wg_digest digest = digest_of(HEADER "linear,a,8,64,64,gelu,,,,\nlinear,b,,,64,,,,,\n");
    ck_assert_str_eq(digest.text, "f642a6cde46f8b03"); /* stored rows hold it */
    ck_assert_str_eq(digest.text, digest_of("Name;OP;out;in;rows;act;input\r\nup;linear;64;64;8;"
                                            "gelu;\r\ndown;linear;64;64;8;;up\r\n")
                                      .text);
    for (size_t i = 0; i < WG_COUNT(OTHER_NETWORKS); i++) {
        ck_assert_str_ne(digest.text, digest_of(OTHER_NETWORKS[i]).text);
    }
}
END_TEST

/* Each pair has outputs of one size. */
static const char *const LOOKALIKES[][3] = {
    {"op,c,h,k,r,pad,transposed\n", "conv,4,4,4,3,1,0", "conv,4,4,4,3,1,1"},
    {"op,c,h,k,r,stride,pad,pad_bottom\n", "conv,4,4,4,3,2,1,1", "conv,4,4,4,3,2,1,0"},
    {"op,c,h,norm,groups\n", "norm,4,4,group,2", "norm,4,4,group,4"},
    {"op,seq,heads,head_dim,window\n", "attention,8,1,8,", "attention,8,1,8,4"},
    {"op,c,h,dims,order\n", "permute,8,4,2 4,1 0", "permute,8,4,4 2,1 0"},
    {"op,name,c,h,input,gate\ninput,x,4,4,,\n", "mul,,,,x x,", "mul,,,,x x,sigmoid"},
};

START_TEST(a_digest_tells_lookalikes_apart) {
    char one[WG_TEXT_SIZE], other[WG_TEXT_SIZE];
    snprintf(one, sizeof one, "%s%s\n", LOOKALIKES[_i][0], LOOKALIKES[_i][1]);
    snprintf(other, sizeof other, "%s%s\n", LOOKALIKES[_i][0], LOOKALIKES[_i][2]);
    ck_assert_str_ne(digest_of(one).text, digest_of(other).text);
}
END_TEST

START_TEST(a_vector_keeps_its_size_beside_a_resized_image) {
    wg_network network = wg_expect_network(wg_tiny_unet);
    wg_network larger = wg_expect_adapted(&network, (wg_adaptation){.size = 15, .width = 26});
    ck_assert_mem_eq(&layer_named(&larger, "up")->out, (&(wg_extent){16, 32, 8}),
                     sizeof(wg_extent));
    ck_assert_mem_eq(&layer_named(&larger, "time")->out, (&(wg_extent){1, 1, 8}),
                     sizeof(wg_extent));
    wg_network_free(&larger);
    wg_network_free(&network);
}
END_TEST

TCase *wg_table_tests(void) {
    TCase *tests = tcase_create("tables");
    tcase_add_test(tests, a_digest_follows_the_layers_alone);
    tcase_add_loop_test(tests, built_in_networks_have_their_published_sizes, 0,
                        WG_COUNT(PUBLISHED));
    tcase_add_loop_test(tests, adaptations_reach_every_layer, 0, WG_COUNT(ADAPTED));
    tcase_add_loop_test(tests, an_adaptation_that_cannot_be_says_why, 0, WG_COUNT(UNSUITED));
    tcase_add_loop_test(tests, a_digest_tells_lookalikes_apart, 0, WG_COUNT(LOOKALIKES));
    tcase_add_test(tests, a_vector_keeps_its_size_beside_a_resized_image);
    tcase_add_test(tests, a_spreadsheets_table_is_read);
    tcase_add_test(tests, a_network_may_have_several_inputs);
    tcase_add_test(tests, edges_are_guessed_from_sizes);
    tcase_add_loop_test(tests, a_faulty_table_says_where_and_why, 0, WG_COUNT(FAULTY));
    tcase_add_loop_test(tests, damaged_tables_are_refused_or_make_sense, 0, WG_TINY_TABLES);
    return tests;
}
