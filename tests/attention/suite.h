#ifndef WG_TEST_ATTENTION_SUITE_H
#define WG_TEST_ATTENTION_SUITE_H

#include "kernels/attention/attention.h"
#include "tests/support/families.h"

/* Scores then reach some hundreds, and overflow an exponential that has not had the maximum
 * subtracted. */
enum { WG_LARGE_GAIN = 8 };

/* The widest row that `mma` takes on every card. Wider ones need more shared memory than some have.
 */
enum { WG_MMA_ROW_BYTES = 512 };

/* The reference, the costs and the tolerance against worked examples. */
TCase *wg_attention_examples(void);
/* The reference's gradients against finite differences. */
TCase *wg_gradient_tests(void);
/* These two need no GPU, but are only in builds with CUDA. */
TCase *wg_auto_tests(void);
TCase *wg_instance_tests(void);

extern const wg_specialty wg_decode_cases;
extern const wg_family_tests wg_forward_cases, wg_backward_cases;

void wg_add_backward_tests(Suite *suite);
void wg_add_layer_tests(Suite *suite);
void wg_add_backward_graph_tests(Suite *suite); /* only in builds with cuDNN */

/* Adds a test case, named after the variant and `subject`, that hands `test` the variant's index.
 */
void wg_add_variant_test(Suite *suite, const wg_variant *variant, const char *subject,
                         const TTest *test, const char *tags);

/* The variant of that index, or NULL if this machine cannot run it. For the backward pass, `hopper`
 * comes as a user's, of which verification does not demand the same bits twice. */
const wg_variant *wg_runnable_variant(int index, wg_attention_pass pass);

#endif
