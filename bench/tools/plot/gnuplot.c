#include "bench/tools/plot/gnuplot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench/tools/plot/data.h"

#define SCRIPTS_LINK "scripts"
#define STYLE_SCRIPT "common/style.gp"
#define IMAGE "image"

static const char *const FORMATS[] = {"svg", "png"};
/* From the executable's folder: a build in the source tree, a nested one, and an installation. */
static const char *const SCRIPT_PLACES[] = {"../../plots", "../../../plots",
                                            "../share/warpgauge/plots"};

enum { EXIT_NOT_STARTED = 127 };

/* The path is made absolute, since gnuplot starts in another folder. */
static bool is_program(wg_path *program, const char *folder, int length, const char *name) {
    wg_path here = {""};
    wg_reason ignored;
    struct stat status;
    const bool is_absolute = (length > 0 ? folder : name)[0] == '/';
    return (is_absolute || getcwd(here.text, sizeof here.text)) &&
           wg_format_path(program, &ignored, "%s/%.*s/%s", here.text, length, folder, name) &&
           stat(program->text, &status) == 0 && S_ISREG(status.st_mode) &&
           access(program->text, X_OK) == 0;
}

bool wg_find_gnuplot(wg_gnuplot *gnuplot, wg_reason *why) {
    const char *name = getenv("GNUPLOT");
    if (!name || !*name) {
        name = "gnuplot";
    }
    if (strchr(name, '/')) {
        return is_program(&gnuplot->program, "", 0, name) ||
               wg_refuse(why, "GNUPLOT names no program: %s", name);
    }
    for (const char *folder = getenv("PATH"); folder && *folder;) {
        const size_t length = strcspn(folder, ":");
        if (is_program(&gnuplot->program, folder, (int)length, name)) {
            return true;
        }
        folder += length + strspn(folder + length, ":");
    }
    return wg_refuse(why, "%s is not on PATH", name);
}

static bool holds_scripts(const char *folder, wg_path *resolved, wg_reason *why) {
    wg_path style;
    return wg_format_path(&style, why, "%s/" STYLE_SCRIPT, folder) &&
           ((access(style.text, R_OK) == 0 && realpath(folder, resolved->text)) ||
            wg_refuse(why, "cannot read the chart scripts (%s): %s", strerror(errno), style.text));
}

static bool find_scripts(wg_path *resolved, wg_reason *why) {
    wg_path self;
    char *slash = realpath("/proc/self/exe", self.text) ? strrchr(self.text, '/') : NULL;
    for (size_t i = 0; slash && i < WG_COUNT(SCRIPT_PLACES); i++) {
        wg_path place;
        *slash = '\0';
        if (wg_format_path(&place, why, "%s/%s", self.text, SCRIPT_PLACES[i]) &&
            holds_scripts(place.text, resolved, why)) {
            return true;
        }
    }
    return wg_refuse(why, "the chart scripts are not near this executable; "
                          "name the plots folder with --scripts");
}

bool wg_open_gnuplot(wg_gnuplot *gnuplot, const char *scripts, wg_reason *why) {
    wg_path resolved;
    wg_path link;
    const bool found =
        scripts ? holds_scripts(scripts, &resolved, why) : find_scripts(&resolved, why);
    if (!found || !wg_make_scratch(&gnuplot->scratch, why)) {
        return false;
    }
    const bool linked =
        wg_format_path(&link, why, "%s/" SCRIPTS_LINK, gnuplot->scratch.text) &&
        (symlink(resolved.text, link.text) == 0 ||
         wg_refuse(why, "cannot create a link (%s): %s", strerror(errno), link.text));
    if (!linked) {
        wg_close_gnuplot(gnuplot);
    }
    return linked;
}

void wg_close_gnuplot(const wg_gnuplot *gnuplot) {
    wg_remove_scratch(&gnuplot->scratch);
}

static _Noreturn void become_gnuplot(const wg_gnuplot *gnuplot, const char *chart,
                                     const char *format) {
    char commands[2 * WG_TEXT_SIZE];
    snprintf(commands, sizeof commands,
             "set loadpath '" SCRIPTS_LINK "'; FORMAT = '%s'; OUTPUT = '" IMAGE "'; "
             "load '" WG_CHART_VARIABLES "'; load '" STYLE_SCRIPT "'; load '%s.gp'; "
             "unset multiplot; unset output",
             format, chart);
    /* No input, so that a stray `pause` cannot wait; -d leaves out the user's ~/.gnuplot. */
    if (dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) >= 0 &&
        chdir(gnuplot->scratch.text) == 0) {
        execl(gnuplot->program.text, "gnuplot", "-d", "-e", commands, (char *)NULL);
    }
    perror(gnuplot->program.text);
    _exit(EXIT_NOT_STARTED);
}

static bool draw(const wg_gnuplot *gnuplot, const char *chart, const char *format, wg_reason *why) {
    const pid_t child = fork();
    if (child == 0) {
        become_gnuplot(gnuplot, chart, format);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        return wg_refuse(why, "cannot run gnuplot: %s", strerror(errno));
    }
    if (WIFSIGNALED(status)) {
        return wg_refuse(why, "gnuplot was killed by signal %d while drawing %s.%s",
                         WTERMSIG(status), chart, format);
    }
    return WEXITSTATUS(status) == 0 ||
           wg_refuse(why, "gnuplot failed with exit code %d while drawing %s.%s",
                     WEXITSTATUS(status), chart, format);
}

static bool is_drawn(const wg_path *image) {
    struct stat status;
    return stat(image->text, &status) == 0 && status.st_size > 0;
}

bool wg_draw_image(const wg_gnuplot *gnuplot, const char *chart, const char *format, wg_path *image,
                   wg_reason *why) {
    if (!wg_format_path(image, why, "%s/" IMAGE, gnuplot->scratch.text)) {
        return false;
    }
    unlink(image->text);
    return draw(gnuplot, chart, format, why) &&
           (is_drawn(image) || wg_refuse(why, "gnuplot wrote nothing for %s.%s", chart, format));
}

bool wg_run_gnuplot(const wg_gnuplot *gnuplot, const char *chart, const char *folder,
                    wg_reason *why) {
    wg_path image;
    wg_path target;
    bool drawn = true;
    for (size_t i = 0; drawn && i < WG_COUNT(FORMATS); i++) {
        drawn = wg_draw_image(gnuplot, chart, FORMATS[i], &image, why) &&
                wg_format_path(&target, why, "%s/%s.%s", folder, chart, FORMATS[i]) &&
                wg_replace_file(&image, &target, why);
    }
    return drawn;
}

/* The SVG terminal lets "&#x" through as an entity, and gnuplot 6 expands "\U+" in any label. */
static bool starts_character_code(const char *text) {
    return strncmp(text, "&#x", 3) == 0 || strncmp(text, "\\U+", 3) == 0;
}

/* gnuplot acts on backticks, quotes and '@' before it reads escapes, so an escaped one is inert.
 * Digits are escaped too, or they would lengthen the escape before them. */
void wg_write_gnuplot_string(FILE *file, const char *text) {
    fputc('"', file);
    for (const char *start = text; *text; text++) {
        if (*text == '>' && text - start >= 2 && strncmp(text - 2, "]]", 2) == 0) {
            /* XML forbids "]]>" in text, and the SVG terminal does not escape it. */
            fputs("\" . (FORMAT eq \"svg\" ? \"&#x3e;\" : \">\") . \"", file);
        } else if ((*text >= 'a' && *text <= 'z') || (*text >= 'A' && *text <= 'Z') ||
                   *text == ' ') {
            fputc(*text, file);
        } else {
            fprintf(file, "\\%03o", (unsigned)(unsigned char)*text);
        }
        if (starts_character_code(text)) {
            fputc(' ', file);
        }
    }
    fputc('"', file);
}
