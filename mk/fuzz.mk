# Fuzzing our parsers under AddressSanitizer and UndefinedBehaviorSanitizer. `fuzz-quick` is seeded
# and needs only the C compiler; `fuzz` is guided by coverage, and needs clang's libFuzzer.

FUZZ_SEED ?= 1
FUZZ_RUNS ?= 2000
FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60

FUZZ := $(BUILD)/fuzz
FUZZ_SANITIZERS := -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
FUZZ_PARTS = $(call parts,tests/fuzz/parsers.c bench/load/arrivals.c bench/tools/report/% \
                          bench/tools/plot/%)

# Compiled with the tests, so that a changed interface shows at once.
tests: $(call objects,tests/fuzz/%)

$(BUILD)/mutate: $$(call objects,tests/fuzz/mutate.c) $$(FUZZ_PARTS)
	$(link)
$(BUILD)/readers: $$(FUZZ_PARTS)
	$(link)

# $(call sanitized,TARGET,COMPILER_FLAGS,LINKER_FLAGS): the arguments of a host build of its own.
sanitized = --no-print-directory CUDA_HOME=none BUILD=$(patsubst %/,%,$(dir $1)) $1 \
            CFLAGS_EXTRA='$(FUZZ_SANITIZERS) $2' LDFLAGS_EXTRA='$(FUZZ_SANITIZERS) $3'

.PHONY: fuzz fuzz-quick
fuzz-quick:
	@$(MAKE) $(call sanitized,$(FUZZ)/quick/mutate,-O0 -g1)
	@cd $(FUZZ)/quick && ./mutate $(call quote,$(CURDIR)/tests) $(FUZZ_SEED) $(FUZZ_RUNS) || \
	    { echo 'The input is in $(FUZZ)/quick/input.' >&2; exit 1; }

fuzz:
	@command -v $(firstword $(FUZZ_CC)) >/dev/null || \
	    { echo 'make fuzz needs clang with libFuzzer; FUZZ_CC names another one.' >&2; exit 1; }
	@$(MAKE) CC=$(call quote,$(FUZZ_CC)) $(call sanitized,$(FUZZ)/readers,-O1 -fno-openmp \
	    -fsanitize=fuzzer-no-link,-fsanitize=fuzzer)
	@mkdir -p $(FUZZ)/corpus && cp tests/fuzz/seeds/* tests/import/samples/* $(FUZZ)/corpus
	@cd $(FUZZ) && ./readers -max_total_time=$(FUZZ_SECONDS) -timeout=10 -max_len=4096 -verbosity=0 \
	    -print_funcs=0 -print_final_stats=1 corpus
