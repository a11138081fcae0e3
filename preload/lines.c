#include "preload/lines.h"

#include "preload/counters/source.h"
#include "preload/shared/base/clock.h"
#include "preload/state/process.h"
#include "preload/support/arithmetic.h"
#include "preload/support/isolation.h"
#include "preload/support/log.h"
#include "preload/support/memory.h"
#include "preload/trace/info.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The table adds up samples by region, address, kind and flags, in memory of a fixed size. */

enum {
    SLOT_BITS = 18,
    SLOTS = 1 << SLOT_BITS,
    ENTRIES = SLOTS / 2, /* so that a search always meets an empty slot */
};

/* Complete before it has a count. */
struct table_entry {
    const struct module *module;
    uint64_t address;
    unsigned region;
    uint16_t kind, flags;
    _Atomic uint64_t count, latency;
    uint64_t written_count, written_latency;
};

static struct sample_table {
    atomic_bool lost, overflowed, met_unknown_code;
    atomic_uint used;
    struct table_entry *_Atomic slots[SLOTS];
    struct table_entry entries[ENTRIES];
} * table;

/* Once a process, also after fork. Returns 0 or -ENOMEM. */
static int sample_table_open(struct failure *failure)
{
    table = memory_map(sizeof *table);
    return table ? 0 : fail(failure, ENOMEM, "out of memory");
}

static struct table_entry *new_entry(const struct table_entry *key)
{
    unsigned index = table->used;
    do {
        if (index == ENTRIES)
            return NULL;
    } while (!atomic_compare_exchange_weak(&table->used, &index, index + 1));
    struct table_entry *entry = &table->entries[index];
    entry->module = key->module;
    entry->address = key->address;
    entry->region = key->region;
    entry->kind = key->kind;
    entry->flags = key->flags;
    if (!key->module)
        table->met_unknown_code = true;
    return entry;
}

static struct table_entry *find_or_add(const struct table_entry *key)
{
    uint64_t mixed = key->address ^ (uint64_t)key->region << 32 ^ (uint64_t)key->kind << 48;
    for (size_t slot = mix_key(mixed, SLOT_BITS);; slot = (slot + 1) % SLOTS) {
        struct table_entry *entry = table->slots[slot];
        if (!entry) {
            struct table_entry *added = new_entry(key);
            /* If another thread was first, this entry just stays without a count. */
            if (!added || atomic_compare_exchange_strong(&table->slots[slot], &entry, added))
                return added;
        }
        if (entry->address == key->address && entry->region == key->region &&
            entry->kind == key->kind && entry->flags == key->flags && entry->module == key->module)
            return entry;
    }
}

/* Any thread may call this. It takes no lock and makes no system call. */
static void sample_table_add(unsigned region, const struct sample *sample, unsigned flags)
{
    const struct module *module = modules_find(sample->address);
    if (module && module->is_ucprof)
        return;
    struct table_entry *entry = find_or_add(&(struct table_entry){
        .module = module,
        .address = sample->address,
        .region = region,
        .kind = sample->kind,
        .flags = flags | (module && module->is_runtime ? TRACE_SAMPLE_IN_RUNTIME : 0),
    });
    if (!entry) {
        table->overflowed = true;
        return;
    }
    entry->latency += sample->latency;
    entry->count++;
}

bool sample_table_has_unknown_code(void)
{
    return table && table->met_unknown_code;
}

void sample_table_forget_unknown_code(void)
{
    table->met_unknown_code = false;
}

void sample_table_take(unsigned regions, bool anew, void (*visit)(const struct sample_sum *sum))
{
    for (struct table_entry *entry = table->entries; entry < table->entries + table->used;
         entry++) {
        if (anew)
            entry->written_count = entry->written_latency = 0;
        uint64_t count = entry->count - entry->written_count;
        if (count == 0 || entry->region >= regions)
            continue;
        uint64_t latency = entry->latency - entry->written_latency;
        const struct module *module = entry->module ?: modules_find(entry->address);
        visit(&(struct sample_sum){entry->region, module,
                                   entry->address - (module ? module->bias : 0), entry->kind,
                                   entry->flags, count, latency});
        entry->written_count += count;
        entry->written_latency += latency;
    }
    if (table->lost)
        log_warning_later("some samples were lost, since they came faster than they were read");
    if (table->overflowed)
        log_warning_later("samples fell on more than %d addresses; later ones are left out",
                          ENTRIES);
}

/* Each thread's sampler. */

enum {
    /* More rings than this would use up the locked memory that the program may need. */
    THREADS_PER_CPU_MAX = 8,
    /* In a virtual machine a sample can cost so much, and there are fewer unless asked for. */
    SAMPLE_NS = 30000,
    DEFAULT_PERIODS = 3,
    BUDGET_ONE_IN = 12, /* what one thread's samples may take of a budget */
};

atomic_bool lines_are_sampled;

static struct sampling_event events[LINE_EVENTS];
static struct lines {
    atomic_bool is_awaited, has_chosen;
    unsigned threads_max;
} lines;

static void explain_refusal(const struct failure *failure)
{
    if (settings.lines != LINES_DEFAULT)
        log_warning("UCPROF_LINES is left out: %s", failure->text);
    source_is_sampled = false;
    trace_info_add("lines.refused", failure->text);
}

static uint64_t default_period_ns(uint64_t shortest_ns)
{
    uint64_t affordable_ns =
        in_proportion(BUDGET_ONE_IN * SAMPLE_NS, NS_PER_SECOND, settings.budget_ns_per_second);
    return MAX(howmany(affordable_ns, shortest_ns), DEFAULT_PERIODS) * shortest_ns;
}

static void choose_events(void)
{
    lines.has_chosen = true;
    struct failure failure;
    bool may_take_counter = settings.lines != LINES_DEFAULT && !counter_source->start;
    int result = settings.lines == LINES_DEFAULT && perf_may_be_fatal()
                     ? fail(&failure, EPERM, "a seccomp filter may kill on perf_event_open")
                     : sample_table_open(&failure);
    if (result < 0 || sampling_choose_time(&events[0], may_take_counter, &failure) < 0) {
        explain_refusal(&failure);
        return;
    }
    if (settings.lines == LINES_DEFAULT)
        events[0].period = default_period_ns(events[0].period);
    char period[24];
    snprintf(period, sizeof period, "%" PRIu64, events[0].period);
    trace_info_add("lines.time", events[0].name);
    trace_info_add("lines.period", period);
    /* Copies of the code wait for their loads as the program would not. */
    if (settings.lines == LINES_LOADS && counter_source->locate)
        log_warning("UCPROF_LINES=loads: the software source is counting; sampling time alone");
    else if (settings.lines == LINES_LOADS && sampling_choose_loads(&events[1], &failure) < 0)
        log_warning("UCPROF_LINES=loads: %s; sampling time alone", failure.text);
    if (events[1].name)
        trace_info_add("lines.loads", events[1].name);
    lines_are_sampled = true;
}

/* A thread that is covered from its start may be brief. */
static bool opens_at_once(void)
{
    return settings.lines > LINES_OFF ||
           (settings.lines == LINES_DEFAULT && settings.cover == COVER_PROGRAM);
}

void lines_start(void)
{
    lines.threads_max = THREADS_PER_CPU_MAX * sysconf(_SC_NPROCESSORS_CONF);
    source_is_sampled = settings.lines != LINES_OFF;
    if (!opens_at_once())
        return;
    if (settings.lines > LINES_OFF && !settings.counters_given)
        trace_info_add("note", "UCPROF_LINES turns counting off: without it, a run has FLOPs and "
                               "bytes as well as time by line.");
    choose_events();
}

static void open_samplers(struct line_sampler *sampler)
{
    for (unsigned i = 0; i < LINE_EVENTS && events[i].name; i++) {
        struct failure failure;
        if (sampler_open(&sampler->samplers[i], &events[i], sampler->thread, &failure) == 0)
            continue;
        if (settings.lines != LINES_DEFAULT)
            log_warning_later("some threads are not sampled: %s", failure.text);
    }
    sampler->state = SAMPLER_OPEN;
}

void lines_adopt(struct line_sampler *sampler, unsigned thread_number)
{
    sampler->thread = settings.lines == LINES_DEFAULT ? gettid() : 0;
    if (settings.lines == LINES_DEFAULT && thread_number >= lines.threads_max)
        return;
    if (opens_at_once() && lines_are_sampled) {
        open_samplers(sampler);
    } else if (settings.lines == LINES_DEFAULT) {
        sampler->state = SAMPLER_AWAITED;
        lines.is_awaited = true;
    }
}

/* The first event on an idle machine takes the kernel tens of milliseconds to open. So unless the
 * user has asked for samples, the writer thread opens them. */
bool lines_are_awaited(void)
{
    if (!atomic_exchange(&lines.is_awaited, false))
        return false;
    if (!lines.has_chosen)
        choose_events();
    return lines_are_sampled;
}

static bool change_state(struct line_sampler *sampler, enum sampler_state from,
                         enum sampler_state to)
{
    return atomic_compare_exchange_strong(&sampler->state, &from, to);
}

void lines_open_awaited(struct line_sampler *sampler)
{
    if (change_state(sampler, SAMPLER_AWAITED, SAMPLER_OPENING))
        open_samplers(sampler);
}

static void add_sample(struct line_sampler *sampler, struct sample *sample, unsigned place)
{
    int flags = 0;
    if (place & LINE_COUNTING && counter_source->locate) {
        uintptr_t address = sample->address;
        flags = counter_source->locate(&address);
        sample->address = address;
    }
    if (flags == SOURCE_UNTIMED)
        sampler->source_ns += events[0].period;
    if (flags >= 0 && place & LINE_COUNTING)
        flags |= TRACE_SAMPLE_COUNTING;
    if (flags >= 0)
        sample_table_add(place >> LINE_REGION_SHIFT, sample,
                         flags | (place & LINE_AT_BARRIER ? TRACE_SAMPLE_AT_BARRIER : 0));
}

/* The thread empties its ring before it changes `place`. So whoever claims an entry has read the
 * place in which it was written. */
static void drain(struct line_sampler *sampler, unsigned event)
{
    const struct perf_ring *ring = &sampler->samplers[event].ring;
    for (struct perf_ring_entry entry; perf_ring_peek(ring, &entry);) {
        unsigned place = sampler->place;
        struct sample sample;
        if (!perf_ring_claim(ring, &entry) || place == LINE_NOWHERE)
            continue;
        if (entry.header.type == PERF_RECORD_LOST)
            table->lost = true;
        else if (sample_decode(&events[event], &entry, &sample))
            add_sample(sampler, &sample, place);
    }
}

void lines_drain(struct line_sampler *sampler)
{
    for (unsigned event = 0; event < LINE_EVENTS; event++)
        drain(sampler, event);
}

void lines_collect(struct line_sampler *sampler)
{
    if (!change_state(sampler, SAMPLER_OPEN, SAMPLER_IN_USE))
        return;
    lines_drain(sampler);
    sampler->state = SAMPLER_OPEN;
}

void lines_thread_exit(struct line_sampler *sampler)
{
    while (sampler->state != SAMPLER_CLOSED &&
           !change_state(sampler, SAMPLER_AWAITED, SAMPLER_CLOSED) &&
           !change_state(sampler, SAMPLER_OPEN, SAMPLER_CLOSED))
        sched_yield();
    for (unsigned event = 0; event < LINE_EVENTS; event++)
        sampler_close(&sampler->samplers[event]);
}

/* Unhooked threads. */

enum {
    /* Each takes a ring of the memory that may be locked. */
    UNHOOKED_PER_CPU_MAX = 4,
    LISTING_BYTES = 4096,
};

struct unhooked_thread {
    struct line_sampler sampler;
    bool is_listed;
};

static struct unhooked_threads {
    const struct region *_Atomic entry;
    atomic_bool is_paused;
    unsigned count, room;
    struct unhooked_thread *items;
} unhooked;

void unhooked_book_to(const struct region *entry)
{
    unhooked.entry = entry;
}

void unhooked_pause(bool is_paused)
{
    if (unhooked.is_paused != is_paused)
        unhooked.is_paused = is_paused;
}

/* One that has hardly run may be about to join a team, or never do anything. */
static bool has_worked(pid_t thread)
{
    const uint64_t least_ns = 2 * NS_PER_MS;
    struct timespec time;
    return clock_gettime(thread_clock_of(thread), &time) == 0 &&
           (time.tv_sec > 0 || (uint64_t)time.tv_nsec >= least_ns);
}

static void note_thread(pid_t thread)
{
    for (unsigned i = 0; i < unhooked.count; i++) {
        if (unhooked.items[i].sampler.thread == thread) {
            unhooked.items[i].is_listed = true;
            return;
        }
    }
    if (!unhooked.items) {
        unhooked.room = UNHOOKED_PER_CPU_MAX * sysconf(_SC_NPROCESSORS_CONF);
        unhooked.items = memory_map(unhooked.room * sizeof *unhooked.items);
    }
    if (!unhooked.items || unhooked.count == unhooked.room || !has_worked(thread))
        return;
    struct unhooked_thread *other = &unhooked.items[unhooked.count++];
    *other = (struct unhooked_thread){{.state = SAMPLER_AWAITED, .thread = thread}, true};
    lines_open_awaited(&other->sampler);
}

static void list_threads(bool (*is_known)(pid_t thread))
{
    int fd = open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    alignas(struct dirent64) char listing[LISTING_BYTES];
    for (long size; (size = syscall(SYS_getdents64, fd, listing, sizeof listing)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *file = (const void *)(listing + at);
            pid_t thread = (pid_t)strtol(file->d_name, NULL, 10);
            if (thread > 0 && !own_thread_has_id(thread) && !is_known(thread))
                note_thread(thread);
            at += file->d_reclen;
        }
    }
    close(fd);
}

/* One that the library has met since the last time has a sampler of its own. */
void unhooked_collect(bool (*is_known)(pid_t thread))
{
    const struct region *entry = unhooked.entry;
    /* Samples that were asked for may be of cycles, and take a counter from each thread. */
    if (!entry || settings.lines != LINES_DEFAULT)
        return;
    list_threads(is_known);
    for (unsigned i = unhooked.count; i-- > 0;) {
        struct unhooked_thread *other = &unhooked.items[i];
        pid_t thread = other->sampler.thread;
        bool counts = !unhooked.is_paused && !own_thread_has_id(thread) && !is_known(thread);
        other->sampler.place = counts ? line_place(entry, false, false) : LINE_NOWHERE;
        lines_collect(&other->sampler);
        if (!other->is_listed) {
            lines_thread_exit(&other->sampler);
            memcpy(other, &unhooked.items[--unhooked.count], sizeof *other);
        }
        other->is_listed = false;
    }
}

void lines_reset_after_fork(void)
{
    lines = (struct lines){0};
    lines_are_sampled = false;
    unhooked = (struct unhooked_threads){.count = 0};
}
