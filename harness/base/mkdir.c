#include "harness/base/mkdir.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool wg_make_folders(const char *folder) {
    char *path = strdup(folder);
    bool is_made = path != NULL;
    for (size_t end = 1, length = strlen(folder); is_made && end <= length; end++) {
        if (folder[end] == '/' || end == length) {
            path[end] = '\0';
            is_made = mkdir(path, ACCESSPERMS) == 0 || errno == EEXIST;
            path[end] = folder[end];
        }
    }
    free(path);
    return is_made;
}
