#include "preload/state/modules.h"

#include "preload/shared/base/array.h"
#include "preload/support/memory.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static struct module *_Atomic newest;
static atomic_bool tasks_possible;
static _Atomic uint64_t loads_seen;
static atomic_uint announcements, announcements_seen;

const struct module *modules_find(uintptr_t code_address)
{
    for (const struct module *module = newest; module; module = module->older)
        if (module_holds(module, code_address) && module->loaded)
            return module;
    return NULL;
}

struct module *modules_find_data(uintptr_t address)
{
    for (struct module *module = newest; module; module = module->older)
        if (address >= module->code_start && address < module->end && module->loaded)
            return module;
    return NULL;
}

const struct module *modules_newest(void)
{
    return newest;
}

static uintptr_t module_dynamic_value(const struct module *module, int tag)
{
    for (const ElfW(Dyn) *entry = module->dynamic; entry && entry->d_tag; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

const void *module_dynamic_table(const struct module *module, int tag)
{
    uintptr_t address = module_dynamic_value(module, tag);
    /* The dynamic linker relocates these entries, except in a read-only module such as the vDSO. */
    return (const void *)(address && address < module->bias ? address + module->bias : address);
}

void module_visit_imports(const struct module *module, import_visitor *visit, void *context)
{
    const ElfW(Sym) *symbols = module_dynamic_table(module, DT_SYMTAB);
    const char *names = module_dynamic_table(module, DT_STRTAB);
    for (int in_plt = 1; in_plt >= 0; in_plt--) {
        const ElfW(Rela) *table = module_dynamic_table(module, in_plt ? DT_JMPREL : DT_RELA);
        size_t bytes = table ? module_dynamic_value(module, in_plt ? DT_PLTRELSZ : DT_RELASZ) : 0;
        /* A large library has a million relocations without a symbol, and they come first. */
        size_t first = in_plt ? 0 : module_dynamic_value(module, DT_RELACOUNT);
        for (size_t i = first; i < bytes / sizeof *table; i++) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(table[i].r_info)];
            if (symbol->st_shndx != SHN_UNDEF || !symbol->st_name)
                continue;
            struct import import = {names + symbol->st_name, .is_in_plt = in_plt};
            memcpy(&import.target, (const void *)(module->bias + table[i].r_offset),
                   sizeof import.target);
            visit(module, &import, context);
        }
    }
}

const char *module_export_at(const struct module *module, uintptr_t address)
{
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, shift;
        uintptr_t filter[];
    } *table = module_dynamic_table(module, DT_GNU_HASH);
    if (!table)
        return NULL;
    const ElfW(Sym) *symbols = module_dynamic_table(module, DT_SYMTAB);
    const uint32_t *buckets = (const uint32_t *)(table->filter + table->filter_words);
    const uint32_t *hashes = buckets + table->bucket_count; /* an odd one ends its bucket */
    for (uint32_t bucket = 0; bucket < table->bucket_count; bucket++)
        for (uint32_t i = buckets[bucket]; i; i = hashes[i - table->first_symbol] & 1 ? 0 : i + 1)
            if (module->bias + symbols[i].st_value == address)
                return (const char *)module_dynamic_table(module, DT_STRTAB) + symbols[i].st_name;
    return NULL;
}

const struct module *modules_next_runtime(const struct module *previous)
{
    const struct module *module = previous ? previous->older : newest;
    while (module && !(module->is_runtime && module->loaded))
        module = module->older;
    return module;
}

const struct module *modules_only_runtime(void)
{
    const struct module *runtime = modules_next_runtime(NULL);
    return runtime && !modules_next_runtime(runtime) ? runtime : NULL;
}

static int compare_loads(struct dl_phdr_info *info, size_t size, void *outdated)
{
    (void)size;
    *(bool *)outdated = info->dlpi_adds != loads_seen;
    return 1;
}

bool modules_are_outdated(void)
{
    bool outdated = false;
    dl_iterate_phdr(compare_loads, &outdated);
    return outdated;
}

void modules_announce_load(void)
{
    announcements++;
}

bool modules_were_announced(void)
{
    return announcements != announcements_seen;
}

bool modules_make_tasks(void)
{
    return atomic_load_explicit(&tasks_possible, memory_order_relaxed);
}

static void read_build_id(struct module *module, const ElfW(Phdr) * segment)
{
    const char *at = (const char *)(module->bias + segment->p_vaddr);
    const char *end = at + segment->p_memsz;
    size_t padding = segment->p_align == 8 ? 7 : 3;
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
        const char *content = at + ((sizeof *note + note->n_namesz + padding) & ~padding);
        if (note->n_type == NT_GNU_BUILD_ID && note->n_descsz <= BUILD_ID_MAX &&
            content + note->n_descsz <= end && memcmp(note + 1, "GNU", 4) == 0) {
            module->build_id_size = note->n_descsz;
            memcpy(module->build_id, content, note->n_descsz);
        }
        at = content + ((note->n_descsz + padding) & ~padding);
    }
}

/* File names do not reveal a runtime: wheels rename it, and libomp poses as libgomp. */
static void read_dynamic_names(struct module *module)
{
    static const char *const deferring[] = {"GOMP_task", "GOMP_target"};
    static const char runtime_mark[] = "GOMP_parallel_loop_runtime_start";
    const char *names = module_dynamic_table(module, DT_STRTAB);
    size_t size = module_dynamic_value(module, DT_STRSZ);
    size_t soname = module_dynamic_value(module, DT_SONAME);
    module->soname = soname ? memory_keep_string(names + soname, NAME_MAX) : NULL;
    module->soname = module->soname ?: basename(module->path);
    module->finalizes = names && memmem(names, size, "__cxa_finalize", sizeof "__cxa_finalize");
    if (!names || module->is_ucprof || !memmem(names, size, "GOMP_", strlen("GOMP_")))
        return;
    module->names_gomp = true;
    module->is_runtime = module_dynamic_value(module, DT_VERDEF) &&
                         memmem(names, size, runtime_mark, sizeof runtime_mark) &&
                         memmem(names, size, "omp_set_nest_lock", sizeof "omp_set_nest_lock");
    for (size_t i = 0; i < ARRAY_LENGTH(deferring) && !module->is_runtime; i++)
        if (memmem(names, size, deferring[i], strlen(deferring[i])))
            tasks_possible = true;
}

static uint64_t hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static uint64_t hash_bytes(uint64_t hash, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, MIN(sizeof word, size - at));
        hash = hash_word(hash, word);
    }
    return hash;
}

/* Plans hold this hash, so it must never change. Of large code it takes evenly spaced stretches,
 * lest hundreds of megabytes be paged in: what moves any function changes all that follow. */
static void hash_code(struct module *module, const struct dl_phdr_info *info)
{
    const size_t stretches = 64, stretch_bytes = 128 << 10;
    uint64_t hash = 0;
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum; at++) {
        if (at->p_type != PT_LOAD || at->p_flags != (PF_R | PF_X))
            continue;
        const char *code = (const char *)(module->bias + at->p_vaddr);
        size_t size = at->p_filesz, stride = MAX(stretch_bytes, size / stretches);
        hash = hash_word(hash_word(hash, at->p_vaddr), size);
        for (size_t start = 0; start < size; start += stride)
            hash = hash_bytes(hash, code + start, MIN(stretch_bytes, size - start));
    }
    memcpy(module->code_hash, &hash, sizeof hash);
    module->code_hash_size = sizeof hash;
}

/* The program itself may have its runtime linked in. */
static bool may_have_regions(const struct module *module, const struct dl_phdr_info *info)
{
    const char *names = module_dynamic_table(module, DT_STRTAB);
    size_t size = module_dynamic_value(module, DT_STRSZ);
    if (module->is_runtime || module->is_ucprof)
        return false;
    return !*info->dlpi_name || (names && (memmem(names, size, "GOMP_", strlen("GOMP_")) ||
                                           memmem(names, size, "__kmpc_", strlen("__kmpc_"))));
}

static struct module outline(const struct dl_phdr_info *info)
{
    struct module module = {
        .bias = info->dlpi_addr, .code_start = UINTPTR_MAX, .is_program = !*info->dlpi_name};
    for (const ElfW(Phdr) *at = info->dlpi_phdr; at < info->dlpi_phdr + info->dlpi_phnum; at++) {
        uintptr_t start = module.bias + at->p_vaddr;
        if (at->p_type == PT_LOAD)
            module.end = start + at->p_memsz;
        if (at->p_type == PT_NOTE) {
            read_build_id(&module, at);
        } else if (at->p_type == PT_DYNAMIC) {
            module.dynamic = (const void *)start;
        } else if (at->p_type == PT_LOAD && at->p_flags == (PF_R | PF_X)) {
            module.code_start = start < module.code_start ? start : module.code_start;
            module.code_end = start + at->p_memsz;
        }
    }
    uintptr_t own_code = (uintptr_t)modules_find;
    module.is_ucprof = own_code >= module.code_start && own_code < module.code_end;
    return module;
}

static const char *keep_path(const char *name)
{
    static char path[PATH_MAX];
    if (!realpath(*name ? name : "/proc/self/exe", path))
        return memory_keep_string(name, PATH_MAX - 1);
    return memory_keep_string(path, PATH_MAX - 1);
}

/* A library that comes back to the same place gets its old entry, if its build-id proves it. */
static struct module *find_same(const struct module *found)
{
    for (struct module *known = newest; known; known = known->older)
        if (known->code_start == found->code_start && known->code_end == found->code_end &&
            (known->loaded || known->build_id_size) &&
            memcmp(known->build_id, found->build_id, BUILD_ID_MAX) == 0)
            return known;
    return NULL;
}

static int add_or_recognize(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    loads_seen = info->dlpi_adds;
    struct module found = outline(info);
    struct module *module = find_same(&found);
    if (module) {
        module->seen = true;
        return 0;
    }
    module = memory_keep(sizeof *module);
    found.path = keep_path(info->dlpi_name);
    found.bindings = memory_keep(MODULE_BINDINGS * sizeof *found.bindings);
    if (!module || !found.path || !found.bindings)
        return 0;
    read_dynamic_names(&found);
    if (!found.build_id_size && may_have_regions(&found, info))
        hash_code(&found, info);
    found.older = newest;
    found.seen = true;
    *module = found;
    newest = module;
    return 0;
}

void modules_refresh(void (*changed)(const struct module *module))
{
    unsigned announced = announcements;
    for (struct module *module = newest; module; module = module->older)
        module->seen = false;
    dl_iterate_phdr(add_or_recognize, NULL);
    for (struct module *module = newest; module; module = module->older) {
        if (module->loaded != module->seen) {
            for (int i = 0; i < MODULE_BINDINGS; i++)
                module->bindings[i] = NULL;
            module->loaded = module->seen;
            module->closing = false;
            changed(module);
        }
    }
    announcements_seen = announced;
}
