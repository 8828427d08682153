/* The library that every process of the command loads. It depends on no MPI.
 *
 * At the first MPI call it finds the MPI that the program has loaded, and opens the recorder that was built for that
 * one. If there is none, every call passes straight through.
 *
 * It also takes the PMPI_ names. Fortran's bindings call those, so they need no wrappers of their own. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Every parameter of a wrapped function is an integer or a pointer, and takes one register or stack slot. */
typedef uintptr_t Word;
_Static_assert(sizeof(Word) == 8, "the recorder needs a 64-bit machine");

typedef struct {
    const char *library, *file;
} Recorder;
typedef struct {
    void *real, *wrapper;
    int is_resolved;
} Entry;

extern const Recorder recorders[] __attribute__((visibility("hidden")));
static void *recorder;
static int64_t (*blocking)(void);
static void (*unblocked)(int64_t start, void *from, int is_sleep);

static void *file_base(void *address) {
    Dl_info found;
    return address && dladdr(address, &found) ? found.dli_fbase : NULL;
}

/* Python loads MPI where RTLD_NEXT does not see it, so every loaded file is asked after that. */
static void *next_definition(const char *name) {
    void *found = dlsym(RTLD_NEXT, name);
    for (struct link_map *file = _r_debug.r_map; file && !found; file = file->l_next) {
        void *handle = *file->l_name ? dlopen(file->l_name, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        if (!handle) continue;
        found = dlsym(handle, name);
        if (file_base(found) == file_base(&recorder)) found = NULL;
        dlclose(handle);
    }
    return found;
}

static Word dynamic_entry(const struct link_map *file, int tag) {
    for (const ElfW(Dyn) *entry = file->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

/* mpi4py refers weakly to newer calls, to see whether its MPI has them. It finds ours, which are there for another MPI
 * on this host. This sets each such reference back to null, through /proc since the page is read-only by now. */
static void hide_absent_calls(const struct link_map *file, int memory) {
    const ElfW(Rela) *relocations = (void *)dynamic_entry(file, DT_RELA);
    const ElfW(Sym) *symbols = (void *)dynamic_entry(file, DT_SYMTAB);
    const char *names = (void *)dynamic_entry(file, DT_STRTAB);
    size_t count = relocations ? dynamic_entry(file, DT_RELASZ) / sizeof *relocations : 0;
    for (size_t at = 0; at < count; at++) {
        const ElfW(Sym) *symbol = symbols + ELF64_R_SYM(relocations[at].r_info);
        if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK || strncmp(names + symbol->st_name, "MPI_", 4)) continue;
        void **reference = (void **)(file->l_addr + relocations[at].r_offset), *null = NULL;
        if (file_base(*reference) != file_base(&recorder) || next_definition(names + symbol->st_name)) continue;
        if (pwrite(memory, &null, sizeof null, (off_t)reference) < 0) return;
    }
}

static void report_no_recorder(const char *folder, void *init) {
    char path[4200];
    Dl_info mpi;
    snprintf(path, sizeof path, "%s/no-recorder", folder);
    FILE *file = dladdr(init, &mpi) ? fopen(path, "wx") : NULL;
    if (!file) return;
    fputs(mpi.dli_fname, file);
    fclose(file);
}

static void open_recorder(void) {
    const char *folder = getenv("TRIMTAB_RECORDING");
    void *init = next_definition("PMPI_Init");
    Dl_info own;
    if (!folder || !init || !dladdr(&recorder, &own)) return;
    int memory = open("/proc/self/mem", O_WRONLY | O_CLOEXEC);
    for (struct link_map *file = _r_debug.r_map; file && memory >= 0; file = file->l_next) hide_absent_calls(file, memory);
    if (memory >= 0) close(memory);
    int folder_length = strrchr(own.dli_fname, '/') - own.dli_fname;
    for (const Recorder *one = recorders; one->library && !recorder; one++) {
        char path[4200];
        void *mpi = dlopen(one->library, RTLD_LAZY | RTLD_NOLOAD);
        snprintf(path, sizeof path, "%.*s/%s", folder_length, own.dli_fname, one->file);
        if (mpi && dlsym(mpi, "PMPI_Init") == init) recorder = dlopen(path, RTLD_NOW);
    }
    if (!recorder) {
        report_no_recorder(folder, init);
        return;
    }
    unblocked = dlsym(recorder, "unblocked");
    __atomic_store_n(&blocking, dlsym(recorder, "blocking"), __ATOMIC_RELEASE);
}

static void resolve(Entry *entry, const char *name) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char other[80];
    const char *call = strchr(name, '_') + 1;
    pthread_once(&once, open_recorder);
    entry->real = next_definition(name);
    if (!entry->real) {
        fprintf(stderr, "trimtab: the program calls %s, which its MPI does not have; name that MPI with --mpicc\n", name);
        abort();
    }
    /* Another tool that wraps MPI comes first, and reaches the recorder when it calls PMPI_. */
    snprintf(other, sizeof other, "PMPI_%s", call);
    if (recorder && file_base(next_definition(other)) == file_base(entry->real)) {
        snprintf(other, sizeof other, "wrap_%s", call);
        entry->wrapper = dlsym(recorder, other);
    }
    dlerror(); /* the program must not find our failed look-ups */
    __atomic_store_n(&entry->is_resolved, 1, __ATOMIC_RELEASE);
}

#define MPI_ENTRY(name, declared, passed, ...)                                                                    \
    int name declared {                                                                                           \
        static Entry entry;                                                                                       \
        if (!__atomic_load_n(&entry.is_resolved, __ATOMIC_ACQUIRE)) resolve(&entry, #name);                       \
        if (!entry.wrapper) return ((int(*) declared)entry.real)passed;                                           \
        return ((int (*)())entry.wrapper)(entry.real, __builtin_return_address(0), ##__VA_ARGS__);                \
    }

/* The real function is found on loading, since a signal handler may be the first to call it. */
#define LIBC_ENTRY(name, is_sleep, declared, passed)                                                              \
    static long(*real_##name) declared;                                                                           \
    __attribute__((constructor)) static void find_##name(void) { real_##name = dlsym(RTLD_NEXT, #name); }         \
    long timed_##name declared __asm__(#name);                                                                    \
    long timed_##name declared {                                                                                  \
        if (!real_##name) find_##name();                                                                          \
        int64_t start = blocking ? blocking() : 0;                                                                \
        long result = real_##name passed;                                                                         \
        if (start) unblocked(start, __builtin_return_address(0), is_sleep);                                       \
        return result;                                                                                            \
    }

#include "entry_points.h"
