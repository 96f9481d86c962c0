# Stand-ins for the driver's two libraries, which the doctor's tests load in their place.

MOCKS := $(BUILD)/tests/mocks/libcuda.so.1 $(BUILD)/tests/mocks/libnvidia-ml.so.1

$(BUILD)/tests/mocks/libcuda.so.1: tests/support/mocks/driver.c
$(BUILD)/tests/mocks/libnvidia-ml.so.1: tests/support/mocks/management.c

$(MOCKS): $(wildcard tests/support/mocks/*.h) $(BUILD)/settings/c
	$(call step,LINK,$@) $(COMPILE_C) -shared -fPIC -Wl,-soname,$(@F) $(filter %.c,$^) -o $@

$(BUILD)/tests/test-doctor $(BUILD)/emulated/tests/test-doctor: | $(MOCKS)
