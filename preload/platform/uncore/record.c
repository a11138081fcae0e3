#include "preload/platform/uncore/record.h"

#include "preload/platform/uncore/byte_lock.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    RECORD_MAGIC = 0x31726375, /* "ucr1" */
    SLOTS = 1024,
    /* Byte N of the file is locked by the owner of slot N, and this one by whoever is at work. */
    WORK_BYTE = SLOTS,
    RECOVERY_TRIES = 2000, /* a millisecond apart */
};

struct held_domain {
    char name[UNCORE_NAME_SIZE];
    atomic_uint held; /* set after `found`, and cleared after that is written back */
    struct uncore_limits found;
    struct uncore_limits written, writing; /* differ only while the files are being changed */
};

struct record_contents {
    uint32_t magic;
    struct held_domain domain[UNCORE_DOMAINS_MAX];
    struct claim claim[SLOTS];
};

static bool same_limits(struct uncore_limits a, struct uncore_limits b)
{
    return a.min_khz == b.min_khz && a.max_khz == b.max_khz;
}

static bool lock(const struct record *record)
{
    return byte_lock(record->file.fd, F_OFD_SETLKW, F_WRLCK, WORK_BYTE);
}

static bool lock_soon(const struct record *record)
{
    for (int tries = 0; tries < RECOVERY_TRIES; tries++) {
        if (byte_lock(record->file.fd, F_OFD_SETLK, F_WRLCK, WORK_BYTE))
            return true;
        usleep(1000);
    }
    return false;
}

static void unlock(const struct record *record)
{
    byte_lock(record->file.fd, F_OFD_SETLK, F_UNLCK, WORK_BYTE);
}

static void close_record(struct record *record)
{
    unlock(record);
    if (record->contents)
        munmap(record->contents, sizeof *record->contents);
    record->contents = NULL;
    record_file_close(&record->file);
}

static int map_contents(struct record *record, off_t size, struct failure *failure)
{
    struct record_contents *contents = MAP_FAILED;
    int error = size == 0 ? posix_fallocate(record->file.fd, 0, sizeof *contents) : 0;
    if (error)
        return fail(failure, error, "cannot write %.700s: %s; make room there", record->file.path,
                    strerrordesc_np(error));
    if (size == 0 || size == sizeof *contents)
        contents =
            mmap(NULL, sizeof *contents, PROT_READ | PROT_WRITE, MAP_SHARED, record->file.fd, 0);
    if (contents != MAP_FAILED)
        record->contents = contents;
    if (!record->contents || (contents->magic && contents->magic != RECORD_MAGIC))
        return fail(
            failure, EINVAL,
            "%.700s is damaged or from a later ucprof; check the uncore limits and remove it",
            record->file.path);
    contents->magic = RECORD_MAGIC;
    return 0;
}

/* Returns with the lock held. */
static int open_record(struct record *record, enum record_place place, bool create,
                       struct failure *failure)
{
    for (;;) {
        int result = record_file_open(&record->file, record->domains, place, create, failure);
        if (result < 0)
            return result;
        struct stat status = {0};
        if (!(create ? lock(record) : lock_soon(record)) || fstat(record->file.fd, &status) < 0)
            result = fail(failure, EBUSY, "cannot lock %.700s; is a ucprof-guardian stopped?",
                          record->file.path);
        else if (status.st_nlink > 0 &&
                 (result = map_contents(record, status.st_size, failure)) == 0)
            return 0;
        close_record(record);
        if (result < 0)
            return result;
        /* The last one out removed it while we waited. */
    }
}

/* Entries go by name, since a domain vanishes while its CPUs are offline. */
static struct held_domain *entry_of(const struct record *record, unsigned index)
{
    const char *name = record->domains->domain[index].name;
    struct held_domain *entries = record->contents->domain, *unused = NULL;
    for (unsigned i = UNCORE_DOMAINS_MAX; i-- > 0;) {
        if (!entries[i].held)
            unused = &entries[i];
        else if (strncmp(entries[i].name, name, UNCORE_NAME_SIZE) == 0)
            return &entries[i];
    }
    return unused;
}

static void drop_dead_claims(const struct record *record)
{
    for (int slot = 0; slot < SLOTS; slot++) {
        struct claim *claim = &record->contents->claim[slot];
        if (claim->domains && slot != record->slot && !bytes_are_locked(record->file.fd, slot, 1))
            claim->domains = 0;
    }
}

/* Returns false if nobody claims the domain. */
static bool highest_wish(const struct record *record, unsigned index, struct uncore_limits *wish)
{
    bool claimed = false;
    *wish = (struct uncore_limits){0};
    for (const struct claim *claim = record->contents->claim;
         claim < record->contents->claim + SLOTS; claim++) {
        if (!uncore_mask_has(claim->domains, index))
            continue;
        claimed = true;
        wish->min_khz = MAX(wish->min_khz, claim->wish.min_khz);
        wish->max_khz = MAX(wish->max_khz, claim->wish.max_khz);
    }
    return claimed;
}

static uint32_t clamp(uint32_t khz, struct uncore_limits range)
{
    return MIN(MAX(khz - khz % UNCORE_STEP_KHZ, range.min_khz), range.max_khz);
}

static int write_entry(const struct record *record, unsigned index, struct held_domain *entry,
                       struct uncore_limits limits, struct failure *failure)
{
    entry->writing = limits;
    int result = uncore_domain_write(record->domains, index, limits, failure);
    if (result == 0)
        entry->written = limits;
    return result;
}

static int settle_domain(const struct record *record, unsigned index, struct failure *failure)
{
    struct held_domain *entry = entry_of(record, index);
    struct uncore_limits wish;
    if (!highest_wish(record, index, &wish)) {
        if (!entry || !entry->held)
            return 0;
        int result = write_entry(record, index, entry, entry->found, failure);
        entry->held = result < 0;
        return result;
    }
    if (!entry)
        return fail(failure, ENOSPC, "%.700s is full; remove it", record->file.path);
    if (!entry->held) {
        int result = uncore_domain_read(record->domains, index, &entry->found, failure);
        if (result < 0)
            return result;
        memcpy(entry->name, record->domains->domain[index].name, UNCORE_NAME_SIZE);
        entry->written = entry->writing = entry->found;
        entry->held = true;
    }
    wish = (struct uncore_limits){clamp(wish.min_khz, entry->found),
                                  clamp(wish.max_khz, entry->found)};
    if (same_limits(wish, entry->written) && same_limits(wish, entry->writing))
        return 0;
    return write_entry(record, index, entry, wish, failure);
}

/* Goes on after an error, so that one bad domain keeps no other capped. */
static int settle(const struct record *record, uncore_mask domains, struct failure *failure)
{
    int result = 0;
    for (unsigned index = 0; index < record->domains->count; index++)
        if (uncore_mask_has(domains, index))
            result = settle_domain(record, index, failure) ?: result;
    return result;
}

/* Limits that someone else has set since the kill are theirs to keep. */
static void adopt_foreign_limits(const struct record *record, unsigned index,
                                 struct held_domain *entry)
{
    struct uncore_limits now;
    struct failure ignored;
    if (uncore_domain_read(record->domains, index, &now, &ignored) < 0)
        return;
    if (now.max_khz != entry->written.max_khz && now.max_khz != entry->writing.max_khz)
        entry->found.max_khz = now.max_khz;
    if (now.min_khz != entry->written.min_khz && now.min_khz != entry->writing.min_khz)
        entry->found.min_khz = now.min_khz;
    entry->found.min_khz = MIN(entry->found.min_khz, entry->found.max_khz);
}

static int recover(const struct record *record, struct uncore_recovery *recovery,
                   struct failure *failure)
{
    drop_dead_claims(record);
    for (unsigned index = 0; index < record->domains->count; index++) {
        struct held_domain *entry = entry_of(record, index);
        struct uncore_limits wish;
        if (highest_wish(record, index, &wish)) {
            recovery->in_use++;
        } else if (entry && entry->held) {
            adopt_foreign_limits(record, index, entry);
            recovery->restored++;
        }
    }
    return settle(record, ~(uncore_mask)0, failure);
}

static void close_or_remove(struct record *record)
{
    bool needed = bytes_are_locked(record->file.fd, 0, SLOTS);
    for (unsigned i = 0; i < UNCORE_DOMAINS_MAX; i++)
        needed |= record->contents->domain[i].held;
    if (!needed)
        unlinkat(record->file.folder, record->file.name, 0);
    if (record->slot >= 0)
        byte_lock(record->file.fd, F_OFD_SETLK, F_UNLCK, record->slot);
    close_record(record);
}

int record_recover(const struct uncore_domains *domains, enum record_place place,
                   struct uncore_recovery *recovery, struct failure *failure)
{
    struct record record = {.domains = domains, .slot = -1};
    int result = open_record(&record, place, false, failure);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    result = recover(&record, recovery, failure);
    close_or_remove(&record);
    return result;
}

static int take_slot(struct record *record, struct failure *failure)
{
    for (int slot = 0; slot < SLOTS; slot++) {
        if (byte_lock(record->file.fd, F_OFD_SETLK, F_WRLCK, slot)) {
            record->slot = slot;
            record->contents->claim[slot].domains = 0;
            return 0;
        }
    }
    return fail(failure, EBUSY, "more than %d processes limit this node's uncore", SLOTS);
}

int record_join(struct record *record, const struct uncore_domains *domains,
                struct failure *failure)
{
    *record = (struct record){.domains = domains, .slot = -1};
    enum record_place place = record_file_place(domains);
    struct uncore_recovery recovery = {0};
    enum record_place other = place == RECORD_SHARED ? RECORD_PRIVATE : RECORD_SHARED;
    int result = record_recover(domains, other, &recovery, failure);
    if (result < 0 || (result = open_record(record, place, true, failure)) < 0)
        return result;
    if ((result = recover(record, &recovery, failure)) < 0 ||
        (result = take_slot(record, failure)) < 0)
        close_or_remove(record);
    else
        unlock(record);
    return result;
}

/* With two records, one would take the other's cap for the limit to restore. So each marks the
 * domain's own file, at the byte that its folder's number names. The mark lasts until exit. */
static int keep_other_records_out(const struct record *record, unsigned index,
                                  struct failure *failure)
{
    struct stat folder = {0};
    fstat(record->file.folder, &folder);
    off_t mark = 1 + ((folder.st_ino ^ (uint64_t)folder.st_dev << 32) & (INT64_MAX >> 1));
    int fd = uncore_domain_open(record->domains, index, "max_freq_khz", O_RDONLY);
    byte_lock(fd, F_OFD_SETLK, F_RDLCK, mark);
    if (!bytes_are_locked(fd, 0, mark) && !bytes_are_locked(fd, mark + 1, 0))
        return 0;
    close(fd);
    return fail(failure, EBUSY,
                "another user or container is limiting %s; to share it, both need access to "
                "one " RECORD_SHARED_FOLDER ", which ucprof's uncore-access.conf creates",
                record->domains->domain[index].name);
}

int record_claim(struct record *record, struct claim claim, struct uncore_limits *found,
                 struct uncore_limits *granted, struct failure *failure)
{
    struct claim *mine = &record->contents->claim[record->slot];
    int result = 0;
    for (unsigned index = 0; index < record->domains->count && result == 0; index++)
        if (uncore_mask_has(claim.domains & ~mine->domains, index))
            result = keep_other_records_out(record, index, failure);
    if (result < 0)
        return result;
    lock(record);
    *mine = claim;
    drop_dead_claims(record);
    result = settle(record, claim.domains, failure);
    *found = *granted = (struct uncore_limits){0};
    for (unsigned index = 0; index < record->domains->count && result == 0; index++) {
        if (uncore_mask_has(claim.domains, index)) {
            uncore_limits_widen(found, entry_of(record, index)->found);
            uncore_limits_widen(granted, entry_of(record, index)->written);
        }
    }
    unlock(record);
    return result;
}

int record_leave(struct record *record, struct failure *failure)
{
    lock(record);
    record->contents->claim[record->slot].domains = 0;
    drop_dead_claims(record);
    int result = settle(record, ~(uncore_mask)0, failure);
    close_or_remove(record);
    return result;
}
