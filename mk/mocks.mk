# Stand-ins for the driver's two libraries and for CUPTI, which tests load in their place.

MOCKS := $(addprefix $(BUILD)/tests/mocks/,libcuda.so.1 libnvidia-ml.so.1 libcupti.so.1)

$(BUILD)/tests/mocks/libcuda.so.1: tests/support/mocks/driver.c
$(BUILD)/tests/mocks/libnvidia-ml.so.1: tests/support/mocks/management.c
$(BUILD)/tests/mocks/libcupti.so.1: tests/support/mocks/cupti.c harness/device/cupti_params.h

$(MOCKS): $(wildcard tests/support/mocks/*.h) $(BUILD)/settings/c
	$(call step,LINK,$@) $(COMPILE_C) -shared -fPIC -Wl,-soname,$(@F) $(filter %.c,$^) -o $@

$(foreach suite,doctor run,$(BUILD)/tests/test-$(suite) $(BUILD)/emulated/tests/test-$(suite)): | $(MOCKS)
