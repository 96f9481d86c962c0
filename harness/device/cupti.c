#include "harness/device/cupti.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

void *wg_open_cupti(int cuda_version, wg_reason *why) {
    static const char *const folders[] = {"", WG_CUDA_LIB_DIR "/",
                                          WG_CUDA_LIB_DIR "/../../../extras/CUPTI/lib64/"};
    for (size_t i = 0; i < WG_COUNT(folders); i++) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, "%slibcupti.so.%d", folders[i], cuda_version / 1000);
        void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
        if (library) {
            return library;
        }
        if (i == 0) {
            wg_refuse(why, "cannot load %s; install CUPTI, or add its folder to LD_LIBRARY_PATH",
                      dlerror());
        }
    }
    return NULL;
}
