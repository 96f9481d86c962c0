# Fuzzing the readers of users' files with libFuzzer, which comes with clang.

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 60

FUZZ := $(BUILD)/fuzz
FUZZ_SOURCES := tests/fuzz/readers.c harness/results/schema.c harness/results/result_file.c \
                $(filter harness/base/% harness/table/% harness/plan/import/%,$(SOURCES)) \
                $(patsubst %,harness/plan/%.c,cases cells columns flags shapes values)
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

$(FUZZ)/readers: $(FUZZ_SOURCES) $(filter harness/%,$(HEADERS)) mk/fuzz.mk $(BUILD)/settings/c
	@command -v $(firstword $(FUZZ_CC)) >/dev/null || \
	    { echo 'make fuzz needs clang with libFuzzer; FUZZ_CC names another one.' >&2; exit 1; }
	$(call step,CC,$@) $(FUZZ_CC) $(FUZZ_FLAGS) $(C_FLAGS) $(FUZZ_SOURCES) -lm -o $@

.PHONY: fuzz
fuzz: $(FUZZ)/readers
	@mkdir -p $(FUZZ)/corpus && cp tests/fuzz/*.csv tests/import/samples/* $(FUZZ)/corpus
	@$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -max_len=4096 -verbosity=0 -print_funcs=0 \
	    -print_final_stats=1 -artifact_prefix=$(FUZZ)/ $(FUZZ)/corpus
