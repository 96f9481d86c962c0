# The compilers and their flags.

# `make bench` alone compiles no kernel that cannot run here, unless BUILD has them already: a
# login node's executables may be meant for the GPU nodes.
ONLY_FOR_A_GPU := $(if $(filter-out bench,$(or $(MAKECMDGOALS),all))$(wildcard $(BUILD)/settings/cu),0,1)

# $(shell) does not see variables from make's command line, so they are handed over.
CUDA_SEARCH := CUDA_HOME=$(call quote,$(CUDA_HOME)) CUDNN_HOME=$(call quote,$(CUDNN_HOME)) \
               ARCH=$(call quote,$(ARCH)) ONLY_FOR_A_GPU=$(ONLY_FOR_A_GPU)

# The script prints assignments, ending each with a semicolon since $(shell) drops newlines.
define newline


endef
ifeq ($(filter-out clean help format dist uninstall,$(or $(MAKECMDGOALS),all)),)
WG_CUDA := 0
else
$(eval $(subst ;,$(newline),$(shell $(CUDA_SEARCH) scripts/find-cuda.sh)))
ifneq ($(.SHELLSTATUS),0)
$(error cannot build with these settings)
endif
endif

WARNINGS := -Wall -Wextra -Wpedantic -Wconversion -Wsign-conversion -Wshadow -Wstrict-prototypes \
            -Wmissing-prototypes -Wcast-qual -Wformat=2 -Wvla -Wdouble-promotion

# $(call string_macro,NAME,TEXT)
string_macro = -D$1=$(call quote,"$2")
# $(call system_headers,FOLDER): naming /usr/include would break #include_next.
system_headers = $(if $(filter-out /usr/include,$1),-isystem $(call quote,$1))

# A cuDNN that the user named hides the toolkit's. One that was found may lie among the headers of
# another toolkit, and so comes last.
NVIDIA_HEADERS := $(if $(CUDNN_HOME),$(call system_headers,$(CUDNN_INCLUDE_DIR))) \
                  $(call system_headers,$(CUDA_INCLUDE_DIR)) \
                  $(call system_headers,$(CUDNN_INCLUDE_DIR))

PREPROCESS := -I. -Iharness -I$(BUILD)/generated -DWG_CUDA=$(WG_CUDA) -DWG_CUDNN=$(WG_CUDNN)
TEST_PREPROCESS = $(call string_macro,WG_BIN_DIR,$(BUILD)/bin) $$(cat $(CHECK_CFLAGS))

C_FLAGS := -std=c11 -D_POSIX_C_SOURCE=200809L -D_DEFAULT_SOURCE $(PREPROCESS) \
           $(call string_macro,WG_CUDA_LIB_DIR,$(CUDA_LIB_DIR)) \
           $(call string_macro,WG_CUDNN_LIB_DIR,$(CUDNN_LIB_DIR)) \
           $(NVIDIA_HEADERS) $(WARNINGS) $(CFLAGS_EXTRA)
COMPILE_C := $(CC) -O2 -g -fopenmp $(C_FLAGS) $(if $(filter 1,$(WERROR)),-Werror)

CU_FLAGS := -std=c++17 $(PREPROCESS) $(if $(filter 1,$(DEBUG)),-DWG_BOUNDED_WAITS) \
            $(if $(filter 1,$(FEW_TILES)),-DWG_FEW_TILES)
COMPILE_CU := $(call quote,$(NVCC)) -O3 $(CU_FLAGS) -Wno-deprecated-gpu-targets \
              -Xcompiler -Wall,-Wextra \
              $(if $(filter 1,$(WERROR)),-Werror=all-warnings -Xcompiler=-Werror) $(NVCCFLAGS_EXTRA)

LINK := $(CC) -fopenmp -Wl,--as-needed $(LDFLAGS_EXTRA)
LIBS := $(if $(NVCC),$(call quote,$(CUDART)) -lstdc++) -ldl -lrt -lpthread -lm

# $(call gencode,MACHINE_CODE,PTX), each a list such as "80 90".
gencode = $(foreach arch,$1,-gencode arch=compute_$(arch),code=sm_$(arch)) \
          $(foreach arch,$2,-gencode arch=compute_$(arch),code=compute_$(arch))
# The sm80 kernels have forms for Turing too, and for nothing older.
BEFORE_TURING := 5% 6% 70 72

# With KEEP_PTX=1 each object also holds the plain PTX that the emulator reads.
EMULATOR_FLAGS := --no-compress -lineinfo
ifeq ($(KEEP_PTX),1)
COMPILE_CU += $(EMULATOR_FLAGS)
PTX_ARCHS := $(sort $(PTX_ARCHS) 90)
UNUSED_ARCHS :=
endif

GENCODE_ANY := $(call gencode,$(SASS_ARCHS),$(PTX_ARCHS))
GENCODE_MMA := $(call gencode,$(filter-out $(BEFORE_TURING),$(SASS_ARCHS)),\
                   $(sort $(foreach arch,$(PTX_ARCHS),$(if $(filter $(BEFORE_TURING),$(arch)),75,$(arch)))))
GENCODE_HOPPER := $(call gencode,90a,$(if $(filter 1,$(KEEP_PTX)),90a))

# $(call written_for,ARCH,FILES): those in a folder smARCH, or named smARCH_*.
written_for = $(foreach file,$2,$(if $(findstring /sm$1/,$(file))$(findstring /sm$1_,$(file)),$(file)))

# Kernels that no card here can run get an empty image, in seconds. Their host side stays, so
# that the variant tables link.
EMPTY_MMA := $(call gencode,80,) -fdevice-syntax-only
ifneq ($(filter 80,$(UNUSED_ARCHS)),)
GENCODE_MMA := $(EMPTY_MMA)
endif
ifneq ($(filter 90,$(UNUSED_ARCHS)),)
GENCODE_HOPPER += -fdevice-syntax-only
endif

# $(call gencode_for,FILE)
gencode_for = $(or $(call rehearsed_gencode,$1),$(if $(call written_for,90,$1),$(GENCODE_HOPPER),\
                  $(if $(call written_for,80,$1),$(GENCODE_MMA),$(GENCODE_ANY))))

# $(call tuned,FILES): the kernels among them that must not spill registers.
tuned = $(strip $(filter kernels/memory/%.cu,$1) \
            $(foreach arch,80 90,$(call written_for,$(arch),$(filter kernels/%,$1))) \
            $(call named,tiled%.cu,$(filter kernels/%,$1)))
