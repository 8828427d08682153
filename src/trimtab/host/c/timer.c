/* usage: timer PREFIX COMMAND...
 * Runs COMMAND, and writes its seconds, CPU seconds and peak memory in KiB to a new file whose name starts with PREFIX.
 * It is small, since a process's peak memory starts at that of the one that started it. */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_s(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static double seconds(struct timeval time) { return time.tv_sec + time.tv_usec / 1e6; }

int main(int count, char **words) {
    if (count < 3) return 125;
    double began_s = now_s();
    pid_t child = fork();
    if (child == 0) {
        execvp(words[2], words + 2);
        int is_missing = errno == ENOENT;
        fprintf(stderr, "%s: %s\n", words[2], strerror(errno));
        _exit(is_missing ? 127 : 126);
    }
    int status;
    struct rusage used;
    if (child < 0 || wait4(child, &status, 0, &used) < 0) return 125;
    double elapsed_s = now_s() - began_s;

    char *name;
    int file = asprintf(&name, "%sXXXXXX", words[1]) < 0 ? -1 : mkstemp(name);
    dprintf(file, "%.9f %.6f %ld\n", elapsed_s, seconds(used.ru_utime) + seconds(used.ru_stime), used.ru_maxrss);
    if (!WIFSIGNALED(status)) return WEXITSTATUS(status);
    fprintf(stderr, "%s\n", strsignal(WTERMSIG(status)));
    return 128 + WTERMSIG(status);
}
