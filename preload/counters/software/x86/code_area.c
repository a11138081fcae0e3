#include "preload/counters/software/x86/code_area.h"

#include "preload/counters/software/x86/context.h"
#include "preload/shared/base/array.h"
#include "preload/state/modules.h"
#include "preload/support/hook.h"

#include <fcntl.h>
#include <gnu/lib-names.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Sealed code. Generated code needs no checks while its pages cannot be written. Only pages that
 * the program has sealed with the C library's mprotect count as such: whoever bypasses that would
 * also undo it unseen. Any thread may come here. */

enum {
    SEALS_MAX = 4096,
    /* Each costs all translations, so a program that goes on like that is better checked. */
    BREACHES_MAX = 8,
    SEALED = PROT_READ | PROT_EXEC,
    ACCESS = PROT_READ | PROT_WRITE | PROT_EXEC,
};

/* One word, since hooks cannot take a lock. It is free while it has no pages. */
union seal {
    struct {
        uint64_t first_page : 36, pages : 27, is_trusted : 1;
    };
    uint64_t word;
};

static atomic_uint sealings; /* the calls that have sealed pages */

static _Atomic uint64_t seals[SEALS_MAX];
static atomic_uint seals_used, breaches;
static void (*breach_handler)(void);
static pid_t handling_process; /* a forked child has no translator until it opens its own */

void sealed_code_open(void (*on_breach)(void))
{
    breach_handler = on_breach;
    handling_process = getpid();
}

static uintptr_t start_of(union seal seal)
{
    return (uintptr_t)seal.first_page * PAGE_BYTES;
}

static uintptr_t end_of(union seal seal)
{
    return start_of(seal) + (uintptr_t)seal.pages * PAGE_BYTES;
}

/* Narrows a range of private, anonymous pages to those that were sealed together with this address,
 * and trusts them. False if there are none. */
static bool sealed_code_trust(uintptr_t address, uintptr_t *start, uintptr_t *end)
{
    for (unsigned i = 0; i < seals_used && breaches < BREACHES_MAX; i++) {
        union seal seal = {.word = seals[i]}, trusted = seal;
        trusted.is_trusted = true;
        if (address >= start_of(seal) && address < end_of(seal) &&
            atomic_compare_exchange_strong(&seals[i], &seal.word, trusted.word)) {
            *start = MAX(*start, start_of(seal));
            *end = MIN(*end, end_of(seal));
            return true;
        }
    }
    return false;
}

static void add_seal(uintptr_t start, size_t size)
{
    union seal added = {.first_page = start / PAGE_BYTES, .pages = howmany(size, PAGE_BYTES)};
    sealings++;
    for (unsigned i = 0; i < seals_used; i++) {
        union seal seal = {.word = seals[i]};
        if (start_of(seal) <= start && end_of(added) <= end_of(seal))
            return;
    }
    for (unsigned i = 0; i < SEALS_MAX && start_of(added) == start; i++) {
        if (seals[i] || !atomic_compare_exchange_strong(&seals[i], &(uint64_t){0}, added.word))
            continue;
        for (unsigned used = seals_used; used <= i;)
            atomic_compare_exchange_weak(&seals_used, &used, i + 1);
        return;
    }
}

static void break_seals(const void *address, size_t size)
{
    uintptr_t start = (uintptr_t)address;
    bool is_breach = false;
    for (unsigned i = 0; i < seals_used; i++) {
        union seal seal = {.word = seals[i]};
        if (start < end_of(seal) && start_of(seal) < start + size)
            is_breach |= (union seal){.word = atomic_exchange(&seals[i], 0)}.is_trusted;
    }
    if (is_breach && handling_process == getpid()) {
        breaches++;
        breach_handler();
    }
}

DEFINE_NEXT(mmap)
DEFINE_NEXT(munmap)
DEFINE_NEXT(mremap)
DEFINE_NEXT(mprotect)
DEFINE_NEXT(pkey_mprotect)

static bool is_loaded;

__attribute__((constructor(102))) static void note_loading(void)
{
    is_loaded = true;
}

/* An allocator calls these before any constructor has run, and dlsym may call the allocator. */
#define PASS_ON(name, ...) \
    (is_loaded ? (long)next_##name()(__VA_ARGS__) : syscall(SYS_##name, __VA_ARGS__))

/* The old pages may have gone unseen, as when `free` unmaps them. */
HOOK void *mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    if (flags & MAP_FIXED)
        break_seals(addr, len);
    void *mapped = (void *)PASS_ON(mmap, addr, len, prot, flags, fd, offset);
    if (mapped != MAP_FAILED && prot & PROT_EXEC)
        break_seals(mapped, len);
    return mapped;
}

HOOK void *mmap64(void *addr, size_t len, int prot, int flags, int fd, off64_t offset)
    __attribute__((alias("mmap")));

HOOK int munmap(void *addr, size_t len)
{
    break_seals(addr, len);
    return (int)PASS_ON(munmap, addr, len);
}

HOOK void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *place = flags & ~MREMAP_MAYMOVE ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    break_seals(addr, old_len);
    if (flags & MREMAP_FIXED)
        break_seals(place, new_len);
    return (void *)PASS_ON(mremap, addr, old_len, new_len, flags, place);
}

HOOK int mprotect(void *addr, size_t len, int prot)
{
    if ((prot & ACCESS) != SEALED)
        break_seals(addr, len);
    int result = (int)PASS_ON(mprotect, addr, len, prot);
    if (result == 0 && prot == SEALED && breaches < BREACHES_MAX)
        add_seal((uintptr_t)addr, len);
    return result;
}

HOOK int pkey_mprotect(void *addr, size_t len, int prot, int pkey)
{
    break_seals(addr, len);
    return (int)PASS_ON(pkey_mprotect, addr, len, prot, pkey);
}

/* Finding an address's area. */

enum {
    RECENT_MAPPINGS = 32,
};

/* A run of pages that are readable and executable. */
struct mapping {
    uintptr_t start, end;
    bool is_constant; /* only a system call can change it */
};

/* Reading the memory map takes longer than translating a block. */
static struct mapping recent[RECENT_MAPPINGS];
static unsigned recent_count;

/* Takes the start of a line of /proc/self/maps. Returns false unless it ends above the address. */
static bool parse_line(const char *line, uintptr_t address, struct mapping *mapping)
{
    const char *anonymous = " r-xp 00000000 00:00 0 ";
    char *at;
    uintptr_t start = strtoull(line, &at, 16);
    uintptr_t end = strtoull(at + 1, &at, 16);
    if (start <= address && address < end && at[1] == 'r' && at[3] == 'x')
        *mapping = (struct mapping){start, end, strncmp(at, anonymous, strlen(anonymous)) == 0};
    return end > address;
}

/* The dynamic linker is not asked: the interrupted code may be in the middle of taking its lock. */
static struct mapping read_mapping(uintptr_t address)
{
    struct mapping mapping = {0};
    int fd = syscall(SYS_openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return mapping;
    char text[4096], line[64] = "";
    size_t length = 0;
    bool done = false;
    for (long size; !done && (size = syscall(SYS_read, fd, text, sizeof text)) > 0;) {
        for (long i = 0; i < size && !done; i++) {
            if (text[i] == '\n') {
                done = parse_line(line, address, &mapping);
                length = 0;
            } else if (length < sizeof line - 1) {
                line[length++] = text[i];
            }
        }
    }
    syscall(SYS_close, fd);
    return mapping;
}

static struct mapping *find_recent(uintptr_t address)
{
    for (struct mapping *mapping = recent; mapping < recent + RECENT_MAPPINGS; mapping++)
        if (address >= mapping->start && address < mapping->end)
            return mapping;
    return NULL;
}

static bool find_outside_modules(uintptr_t address, struct code_area *area)
{
    uintptr_t page = address - address % PAGE_BYTES;
    if (!address_is_readable(page))
        return false;
    /* A mapping that was noted before the program last sealed pages may have been others. */
    static unsigned sealings_seen;
    if (sealings_seen != sealings) {
        sealings_seen = sealings;
        memset(recent, 0, sizeof recent);
    }
    struct mapping *mapping = find_recent(address);
    if (!mapping) {
        mapping = &recent[recent_count++ % RECENT_MAPPINGS];
        *mapping = read_mapping(address);
    }
    *area = (struct code_area){mapping->start, mapping->end, .charged = true};
    if (mapping->is_constant && sealed_code_trust(address, &area->start, &area->end))
        return true;
    area->changing = true;
    area->start = page;
    area->end = page + PAGE_BYTES;
    while (area->end < page + 3 * PAGE_BYTES && address_is_readable(area->end))
        area->end += PAGE_BYTES;
    return mapping->end != 0;
}

bool code_area_find(uintptr_t address, struct code_area *area)
{
    const struct module *module = modules_find(address);
    bool charged = !module || (!module->is_runtime && !module->is_ucprof), is_found = true;
    if (address >= (uintptr_t)probes_start && address < (uintptr_t)probes_end)
        *area = (struct code_area){(uintptr_t)probes_start, (uintptr_t)probes_end, .charged = true};
    else if (!module || (module->closing && charged))
        is_found = find_outside_modules(address, area);
    else
        *area = (struct code_area){module->code_start, module->code_end, .charged = charged};
    area->module = module;
    return is_found;
}

/* How the names begin of functions that run none of the program's code, tell OMPT of nothing that
 * ucprof follows, and take at most SERVICE_STACK_WORDS on the stack. They are called for each loop
 * or more often, and what they call in the C library is no work of the program's. */
static const char *const services[] = {
    "__kmpc_for_static_",  "__kmpc_dist_for_static_",  "__kmpc_dispatch_", "__kmpc_critical",
    "__kmpc_end_critical", "__kmpc_global_thread_num", "__kmpc_single",    "__kmpc_end_single",
    "__kmpc_master",       "__kmpc_end_master",        "omp_set_lock",     "omp_unset_lock",
};

static atomic_bool has_met_service;

bool code_area_has_service_at(const struct code_area *area, uintptr_t address)
{
    const struct module *module = area->module;
    const char *name = module && module->is_runtime ? module_export_at(module, address) : NULL;
    for (size_t i = 0; name && i < ARRAY_LENGTH(services); i++) {
        if (strncmp(name, services[i], strlen(services[i])) == 0) {
            has_met_service = true;
            return true;
        }
    }
    return false;
}

bool code_is_of_services(uintptr_t address)
{
    const struct module *module = has_met_service ? modules_find(address) : NULL;
    return module && (module->is_runtime || strcmp(module->soname, LIBC_SO) == 0);
}

/* Has the kernel read it as a set of signals to block, which changes nothing when all are. */
bool address_is_readable(uintptr_t address)
{
    return syscall(SYS_rt_sigprocmask, SIG_BLOCK, address, NULL, sizeof(uint64_t)) == 0;
}
