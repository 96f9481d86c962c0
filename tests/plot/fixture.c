#include "tests/plot/fixture.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 120, MOST_ARGUMENTS = 8, LARGEST_FILE = 4 << 20 };

static wg_path root, programs, sandbox;

static void enter_sandbox(void) {
    wg_reason why;
    ck_assert_ptr_nonnull(getcwd(root.text, sizeof root.text));
    ck_assert_ptr_nonnull(realpath(WG_BIN_DIR, programs.text));
    ck_assert_msg(wg_make_scratch(&sandbox, &why), "%s", why.text);
    ck_assert_int_eq(chdir(sandbox.text), 0);
}

static int finish(pid_t child) {
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void leave_sandbox(void) {
    ck_assert_int_eq(chdir(root.text), 0);
    const pid_t child = fork();
    if (child == 0) {
        execl("/bin/rm", "rm", "-rf", "--", sandbox.text, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    ck_assert_int_eq(finish(child), 0);
}

TCase *wg_case_in_sandbox(const char *name) {
    TCase *tests = tcase_create(name);
    tcase_add_checked_fixture(tests, enter_sandbox, leave_sandbox);
    tcase_set_timeout(tests, TIMEOUT_SECONDS);
    return tests;
}

wg_path wg_source_path(const char *relative) {
    wg_path path;
    wg_reason why;
    ck_assert(wg_format_path(&path, &why, "%s/%s", root.text, relative));
    return path;
}

void wg_put_file(const char *folder, const char *name, const char *text) {
    wg_path path;
    wg_reason why;
    ck_assert(wg_ensure_folder(folder, &why) && wg_format_path(&path, &why, "%s/%s", folder, name));
    FILE *file = wg_begin_file(&path, &why);
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    ck_assert(wg_end_file(file, &path, &why));
}

static void read_all(FILE *file, char *text, size_t size) {
    rewind(file);
    text[fread(text, 1, size - 1, file)] = '\0';
    fclose(file);
}

const char *wg_file_text(const char *path) {
    static char text[LARGEST_FILE];
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "%s is missing", path);
    read_all(file, text, sizeof text);
    return text;
}

size_t wg_count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    ck_assert_msg(listing, "%s is missing", folder);
    size_t count = 0;
    for (const struct dirent *entry = readdir(listing); entry; entry = readdir(listing)) {
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    }
    closedir(listing);
    return count;
}

static _Noreturn void become(const char *name, const char *const *arguments, FILE *out,
                             FILE *errors) {
    wg_path program;
    ck_assert(wg_format_path(&program, &(wg_reason){""}, "%s/%s", programs.text, name));
    char *argv[MOST_ARGUMENTS + 2] = {program.text};
    for (size_t i = 0; i < MOST_ARGUMENTS && arguments[i]; i++) {
        argv[i + 1] = strdup(arguments[i]);
    }
    dup2(fileno(out), STDOUT_FILENO);
    dup2(fileno(errors), STDERR_FILENO);
    execv(program.text, argv);
    _exit(EXIT_FAILURE);
}

wg_plot_outcome wg_start_program(const char *name, const char *const *arguments) {
    FILE *out = tmpfile();
    FILE *errors = tmpfile();
    ck_assert(out && errors);
    const pid_t child = fork();
    if (child == 0) {
        become(name, arguments, out, errors);
    }
    wg_plot_outcome outcome = {.status = finish(child)};
    read_all(out, outcome.out, sizeof outcome.out);
    read_all(errors, outcome.errors, sizeof outcome.errors);
    return outcome;
}
