# Compiling the kernels for every generation, without running them. ptxas refuses static shared
# memory, registers and instructions that the target lacks. Spills are listed, and are errors on the
# architectures that the kernels were tuned for.

MATRIX ?= 60 61 70 75 80 86 89 90 100 120

TUNED_FOR := 80 90

MATRIX_SOURCES := $(filter-out tests/%,$(filter %.cu,$(ALL_SOURCES)))

# $(call sources_for,ARCH): those that such a card runs.
sources_for = $(filter-out $(if $(filter 90,$1),,$(call written_for,90,$(MATRIX_SOURCES))) \
                  $(if $(filter $(BEFORE_TURING),$1),$(call written_for,80,$(MATRIX_SOURCES))),\
                  $(MATRIX_SOURCES))

# $(call for_architecture,ARCH,TOOLKIT): the arguments of a build of its own. Without a toolkit it
# has the usual one.
for_architecture = --no-print-directory ARCH=$1 BUILD=$(BUILD)/matrix/$@ WERROR=1 KEEP_PTX= \
    $(if $2,CUDA_HOME=$(call quote,$2))

# $(call spills_fail,FILE)
spills_fail = $(if $(and $(filter $(TUNED_FOR),$(SASS_ARCHS)),$(call tuned,$1)),\
                  -Xptxas -warn-spills -Xptxas -Werror)
NEEDS_A_TOOLKIT = $(if $(NVCC),@:,$(error this needs a CUDA toolkit, though no GPU))

.PHONY: matrix $(addprefix matrix-,$(MATRIX)) cubins
matrix: $(addprefix matrix-,$(MATRIX))
	@echo 'The kernels compile for: $(MATRIX).'

# CUDA 13 dropped Pascal and Volta, so OLD_CUDA_HOME may name a CUDA 12 for them.
$(addprefix matrix-,$(MATRIX)): matrix-%:
	@$(MAKE) $(call for_architecture,$*,$(if $(filter $(BEFORE_TURING),$*),$(OLD_CUDA_HOME))) cubins

tuned_cubins = $(patsubst %,$(BUILD)/%.cubin,$(call tuned,$(1:$(BUILD)/%.cubin=%)))

cubins: $(patsubst %,$(BUILD)/%.cubin,$(call sources_for,$(SASS_ARCHS)))
	$(NEEDS_A_TOOLKIT)
	@grep -c ' [1-9][0-9]* bytes spill stores' /dev/null $(addsuffix .log,$(call tuned_cubins,$^)) | \
	    sed -n 's|^$(BUILD)/\(.*\).cubin.log:\([1-9].*\)|sm_$(SASS_ARCHS): \2 of the instances in \1 spill|p'

$(BUILD)/%.cu.cubin: %.cu $(BUILD)/settings/cu
	$(call step,SM_$(SASS_ARCHS),$<) $(LAUNCHER) $(COMPILE_CU) -cubin \
	    -arch=sm_$(SASS_ARCHS)$(if $(call written_for,90,$<),a) \
	    $(call spills_fail,$<) --resource-usage -MMD -MP -MF $@.d $< -o $@ 2>$@.log || \
	    { cat $@.log >&2; exit 1; }

# ---- CI's share of the matrix ----

# Its own build has most instances for sm_90. This adds one instance of each kernel for each other
# path through the sources: Pascal's and Turing's forms, Ampere's registers, and Ada's fp8.
# All use OLD_CUDA_HOME, which shows too that CUDA 12 still compiles the sources.
CODE_PATHS ?= 60 75 80 89
FOR_MMA := $(call written_for,80,$(MATRIX_SOURCES))
PATH_SOURCES_60 = $(call sources_for,60)
PATH_SOURCES_75 = $(FOR_MMA)
PATH_SOURCES_80 = $(call tuned,$(call sources_for,80))
PATH_SOURCES_89 = $(if $(FOR_MMA),$(shell grep -l fp8 $(FOR_MMA)))
PATH_TYPES_75 := fp16|half signed.char
PATH_TYPES_80 := bf16|bfloat16 fp8
PATH_TYPES_89 := fp8

.PHONY: code-paths $(addprefix code-path-,$(CODE_PATHS)) instances
code-paths: $(addprefix code-path-,$(CODE_PATHS))

$(addprefix code-path-,$(CODE_PATHS)): code-path-%:
	@$(MAKE) $(call for_architecture,$*,$(OLD_CUDA_HOME)) instances

instances: $(patsubst %,$(BUILD)/%.instance,$(PATH_SOURCES_$(SASS_ARCHS)))
	$(NEEDS_A_TOOLKIT)

$(BUILD)/%.cu.instance: %.cu $(BUILD)/settings/cu scripts/one-instance.sh
	$(call step,SM_$(SASS_ARCHS),$<) scripts/one-instance.sh $(SASS_ARCHS) \
	    '$(PATH_TYPES_$(SASS_ARCHS))' $< $@ $(COMPILE_CU) $(call spills_fail,$<)

-include $(foreach kind,cubin instance,$(patsubst %,$(BUILD)/%.$(kind).d,$(MATRIX_SOURCES)))
