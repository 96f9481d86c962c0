# Running the kernels without a GPU: the same objects, but with PTX for device code and with
# tests/emulator in the place of the CUDA runtime. See docs/emulator.md.

EMULATED := $(BUILD)/emulated
EMULATOR := $(EMULATED)/lib/libemulator.a
EMULATOR_OBJECTS := $(call objects,$(wildcard tests/emulator/*.c))

# The interpreter's loops over a warp's lanes need this machine's vectors.
$(EMULATOR_OBJECTS): private COMPILE_C += -O3 -march=native -fno-math-errno -fno-trapping-math
$(EMULATOR_OBJECTS): mk/emulate.mk

ifeq ($(KEEP_PTX),1)
$(EMULATED)/%.cu.o: $(BUILD)/%.cu.o
	@mkdir -p $(@D) && cp $< $@
else
$(EMULATED)/%.cu.o: %.cu $(BUILD)/settings/cu | $(VERSION_HEADER)
	$(call step,PTX,$<) $(LAUNCHER) $(COMPILE_CU) $(call test_flags,$<) $(call gencode,,90a) \
	    $(EMULATOR_FLAGS) -MMD -MP -MF $(@:.o=.d) -c $< -o $@
endif

# $(call emulated,FILES): the same objects and archives, where they hold no device code.
emulated = $(foreach file,$1,$(if $(filter %.cu.o $(HARNESS) $(KERNELS) $(TEST_SUPPORT),$(file)),\
               $(file:$(BUILD)/%=$(EMULATED)/%),$(file)))

$(call emulated,$(call objects,tests/%)): $(CHECK_CFLAGS)
-include $(patsubst %.o,%.d,$(call emulated,$(call objects,%.cu)))

$(call emulated,$(HARNESS)): $(call emulated,$(call objects,harness/%))
$(call emulated,$(KERNELS)): $(call emulated,$(call objects,kernels/%))
$(call emulated,$(TEST_SUPPORT)): $(call emulated,$(call objects,tests/support/%))
$(EMULATOR): $(EMULATOR_OBJECTS)

$(call emulated,$(HARNESS) $(KERNELS) $(TEST_SUPPORT)) $(EMULATOR): $(BUILD)/settings/link
	$(call step,AR,$@) rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

emulated_link = $(call step,LINK,$@) $(LINK) -o $@ $(filter %.o,$^) -Wl,--start-group \
                    $(filter %.a,$^) -Wl,--end-group $(filter-out $(call quote,$(CUDART)),$(LIBS))

$(EMULATED)/tests/test-%: $$(call emulated,$$(call test_parts,$$*)) $(EMULATOR) $(CHECK_LIBS)
	$(emulated_link) $$(cat $(CHECK_LIBS))

$(EMULATED)/bin/warpgauge-%: $$(call emulated,$$(call program_parts,$$*)) $(EMULATOR)
	$(emulated_link)

$(EMULATED)/bin/verify-%: $$(call emulated,$$(call program_parts,$$*)) $(EMULATOR) \
                          $(call objects,tests/emulator/tools/%)
	$(emulated_link) -Wl,--wrap=wg_benchmark_main

.SECONDARY: $(call emulated,$(call objects,%.cu))

# The tests that are small enough for compute-sanitizer are small enough for this.
TAGGED := $(shell grep -rlsE --include='*.c' 'tcase_set_tags|wg_family_suite' tests)
EMULATED_SUITES := $(filter-out support,\
                       $(sort $(foreach file,$(TAGGED),$(word 2,$(subst /, ,$(file))))))

.PHONY: emulate
ifeq ($(WG_CUDA),1)
emulate: $(addprefix $(EMULATED)/tests/test-,$(EMULATED_SUITES))
	@scripts/emulate.sh $^
else
emulate:
	@echo 'make emulate needs a CUDA toolkit, though no GPU.' >&2; exit 1
endif
