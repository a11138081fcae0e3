/* The executable and the libraries that the process has loaded, now or earlier. */
#pragma once

#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    BUILD_ID_MAX = 64,
    CODE_HASH_SIZE = 8,
    MODULE_BINDINGS = 3
};

/* Entries are never freed, and only the atomic members and the table's own change. */
struct module {
    const char *path;
    const char *soname;             /* or else its file's name */
    uintptr_t bias;                 /* run-time address minus ELF address */
    uintptr_t end;                  /* of its last segment */
    uintptr_t code_start, code_end; /* its read-only, executable segments */
    const ElfW(Dyn) * dynamic;      /* to be read only while it is loaded */
    uint8_t build_id[BUILD_ID_MAX];
    unsigned build_id_size;
    uint8_t code_hash[CODE_HASH_SIZE]; /* in place of a build-id, if it may have regions */
    unsigned code_hash_size;
    bool is_runtime; /* an OpenMP runtime */
    bool is_ucprof;  /* this library */
    bool is_program; /* the executable */
    bool names_gomp; /* calls or defines some GOMP_ function */
    bool finalizes;  /* calls __cxa_finalize as it goes, as all do that have start files */
    atomic_bool loaded;
    atomic_bool closing;           /* other code may take its place at any moment */
    const void *_Atomic *bindings; /* for ompt/; emptied when the module comes or goes */

    /* For the table itself. */
    struct module *older;
    bool seen;
};

static inline bool module_holds(const struct module *module, uintptr_t code_address)
{
    return code_address >= module->code_start && code_address < module->code_end;
}

/* Takes no lock, so any thread may call it at any moment. NULL when no known module has it. */
const struct module *modules_find(uintptr_t code_address);

/* Likewise for writable data. */
struct module *modules_find_data(uintptr_t address);

/* Loaded or not. The rest follow through `older`. */
const struct module *modules_newest(void);

/* The table that an entry of the dynamic section points to, or NULL. */
const void *module_dynamic_table(const struct module *module, int tag);

/* A symbol of another module, and what the dynamic linker has put in its slot by now. */
struct import {
    const char *name;
    uintptr_t target;
    bool is_in_plt;
};

typedef void import_visitor(const struct module *module, const struct import *import,
                            void *context);
void module_visit_imports(const struct module *module, import_visitor *visit, void *context);

/* The name of a function that it exports at this address, or NULL. It needs GNU's hash table. */
const char *module_export_at(const struct module *module, uintptr_t address);

/* The loaded OpenMP runtimes in turn, starting from NULL. */
const struct module *modules_next_runtime(const struct module *previous);

/* The OpenMP runtime, if exactly one is loaded. */
const struct module *modules_only_runtime(void);

/* Whether a library has been loaded since the last refresh. Takes a lock for a moment. */
bool modules_are_outdated(void);

/* The same without a lock, for the libraries whose start files tell of them. */
void modules_announce_load(void);
bool modules_were_announced(void);

/* Whether any module seen so far can create libgomp tasks. */
bool modules_make_tasks(void);

/* Catches up with the dynamic linker, and tells of each module that has come or gone.
 * Calls must not overlap. */
void modules_refresh(void (*changed)(const struct module *module));
