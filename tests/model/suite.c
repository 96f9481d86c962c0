#include "tests/model/suite.h"

#include <stdlib.h>
#include <string.h>

const char wg_tiny_images[] =
    "op,name,c,h,k,r,stride,pad,groups,rows,in,out,norm,act,residual,input,add\n"
    "conv,stem,3,12,16,3,1,1,,,,,batch,silu,,,\n"
    "maxpool,pool,,,,3,2,1,,,,,,,,,\n"
    "conv,half,,,8,1,,,,,,,,leaky,,pool[8:16],\n"
    "conv,deep,,,8,3,,1,8,,,,batch,relu6,after,,half\n"
    "conv,mix,,,16,1,,,,,,,batch,relu,1,deep half,pool\n"
    "conv,down,,,8,3,2,1,,,,,batch,,,,\n"
    "upsample,up,,,,,2,,,,,,,,,,\n"
    "conv,detect,,,7,1,,,,,,,,,,up mix deep half pool[0:8],\n"
    "pointwise,again,,,,,,,,,,,batch,gelu,,mix,\n"
    "avgpool,mean,,,,3,3,,,,,,,,,,\n"
    "linear,flat,,,,,,,,1,64,16,,relu,,,\n"
    "linear,classify,,,,,,,,,,5,,,,,\n";

const char wg_tiny_tokens[] =
    "op,name,rows,in,out,heads,kv_heads,head_dim,causal,norm,act,bias,input,add\n"
    "norm,norm1,9,64,,,,,,rms,,,,\n"
    "linear,q,,,64,,,,,,,0,,\n"
    "linear,k,,,32,,,,,,,0,norm1,\n"
    "linear,v,,,32,,,,,,,,norm1,\n"
    "attention,apart,,,,2,1,32,1,,,,,\n"
    "linear,proj,,,64,,,,,,,,,input\n"
    "linear,gate,,,48,,,,,,swiglu,0,,\n"
    "linear,down,,,64,,,,,,gelu,,,proj\n"
    "norm,norm2,,,,,,,,layer,,,,\n"
    "linear,qkv,,,384,,,,,,,,,\n"
    "attention,together,,,,2,2,64,1,,,,,\n"
    "linear,back,,,64,,,,,,,,,down\n"
    "linear,head,,,13,,,,,,,,,\n";

const char wg_tiny_unet[] = "op,name,c,h,w,pad_h,pad_w,pad_bottom,pad_right,k,r,act,norm,groups,"
                            "gate,stride,dims,order,transposed,out_pad,input,add\n"
                            "input,image,3,7,10,,,,,,,,,,,,,,,,,\n"
                            "input,time,8,1,1,,,,,,,,,,,,,,,,,\n"
                            "pad,border,,,,1,0,0,6,,,,,,,,,,,,image,\n"
                            "conv,stem,,,,0,1,1,0,8,2,silu,,,,,,,,,,\n"
                            "conv,shift,,,,,,,,8,,,,,,,,,,,time,\n"
                            "norm,group,,,,,,,,,,silu,group,2,,,,,,,stem,shift\n"
                            "avgpool,squeeze,,,,,,,,,,,,,,,,,,,,\n"
                            "conv,excite,,,,,,,,8,,,,,,,,,,,,\n"
                            "mul,scaled,,,,,,,,,,,,,sigmoid,,,,,,group excite,\n"
                            "maxpool,down,,,,,,1,1,,3,,,,,2,,,,,,\n"
                            "permute,shuffle,,,,,,,,,,,,,,,2 4,1 0,,,,\n"
                            "conv,up,,,,1,,,,8,3,gelu,,,,2,,,1,1,,shift\n"
                            "conv,mask,,,,,,,,1,,,,,,,,,,,,\n"
                            "mul,masked,,,,,,,,,,,,,,,,,,,scaled mask,\n"
                            "crop,middle,,,,2,3,,1,,,,,,,,,,,,masked up,\n"
                            "conv,head,,,,,,,,5,,,,,,,,,,,,\n";

const char wg_tiny_encoder_decoder[] =
    "op,name,rows,in,dims,order,out,heads,head_dim,window,act,norm,kv_heads,input,add\n"
    "input,source,12,32,,,,,,,,,,,\n"
    "input,target,5,32,,,,,,,,,,,\n"
    "permute,tiles,,,2 3 2 32,1 0 2 3,,,,,,,,source,\n"
    "linear,qkv,,,,,96,,,,,,,,\n"
    "attention,local,,,,,,1,32,4,,,,,\n"
    "linear,gate,,,,,32,,,,gelu,,,,\n"
    "mul,encoded,,,,,,,,,,,,local gate,tiles\n"
    "linear,q,,,,,64,,,,,,,target,\n"
    "reshape,split,,,,,32,,,,,,,,\n"
    "norm,each,,,,,,,,,,rms,,,\n"
    "reshape,joined,,,,,64,,,,,,,,\n"
    "linear,kv,,,,,64,,,,,,,encoded,\n"
    "attention,cross,,,,,,2,32,,,,1,joined kv[0:32] kv[32:64],\n"
    "linear,head,,,,,7,,,,,,,,\n";

const char *const wg_tiny_tables[] = {wg_tiny_images, wg_tiny_tokens, wg_tiny_unet,
                                      wg_tiny_encoder_decoder};

wg_network wg_expect_network(const char *table) {
    wg_text text;
    wg_network network;
    wg_reason why = {{0}};
    ck_assert(wg_text_copy("table", table, strlen(table), &text, &why));
    ck_assert_msg(wg_read_network(&text, &network, &(wg_notes){0}, &why), "%s", why.text);
    free(text.bytes);
    return network;
}

wg_network wg_expect_builtin(const char *name) {
    wg_network network;
    wg_reason why = {{0}};
    ck_assert_msg(wg_load_network(name, &network, &(wg_notes){0}, &why), "%s", why.text);
    return network;
}

wg_network wg_expect_adapted(const wg_network *original, wg_adaptation wanted) {
    wg_network adapted;
    wg_reason why = {{0}};
    ck_assert_msg(wg_adapt_network(original, &wanted, &adapted, &why), "%s", why.text);
    return adapted;
}

wg_pass wg_expect_unplanned(const wg_network *network, wg_pass_spec spec) {
    wg_pass pass;
    wg_reason why = {{0}};
    ck_assert_msg(wg_build_pass(network, &spec, NULL, &pass, &why) == WG_OK, "%s", why.text);
    return pass;
}

Suite *wg_test_suite(void) {
    Suite *suite = suite_create("model");
    suite_add_tcase(suite, wg_table_tests());
    suite_add_tcase(suite, wg_memory_tests());
    suite_add_tcase(suite, wg_framework_tests());
    suite_add_tcase(suite, wg_command_tests());
    wg_add_pass_tests(suite);
    return suite;
}
