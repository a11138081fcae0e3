/* The processes of a report: one for each trace or region CSV. */
#pragma once

#include "analysis/csv/region_csv.h"
#include "analysis/report/figures.h"
#include "analysis/symbols/catalog.h"
#include "analysis/trace/summary.h"

/* The rows of one process: its regions and their parts. A job's thousands of ranks are all read
 * before any is merged, so their rows wait in a packed form. */

struct process_row {
    size_t construct; /* its number in the catalog */
    struct figures figures;
};

struct process_rows {
    size_t count;
    struct process_row *items;
};

/* Takes over the figures' threads. */
void rows_add(struct process_rows *rows, size_t construct, struct figures figures);

/* Orders them by construct, and adds up those of one. A region comes before its parts. */
void rows_sort(struct process_rows *rows);

/* Among sorted rows; NULL if the process never ran the construct. */
struct process_row *rows_find(const struct process_rows *rows, size_t construct);

void rows_free(struct process_rows *rows);

/* What can be told of a row without unpacking it. */
struct packed_row {
    uint32_t construct;
    uint32_t like : 31; /* the earlier row from which it differs little; itself for the first */
    uint32_t has_counts : 1;
};

struct packed_rows {
    size_t count;
    struct packed_row *items;
    uint64_t *words;
};

/* The rows must be sorted. Nothing is lost. */
struct packed_rows rows_pack(const struct process_rows *rows, const struct catalog *catalog);
struct process_rows rows_unpack(const struct packed_rows *packed);

const struct packed_row *packed_rows_find(const struct packed_rows *packed, size_t construct);
void packed_rows_free(struct packed_rows *packed);

enum {
    NO_RANK = -1
};

struct process {
    char *program, *command;
    struct host host;
    char simulated_caches[CACHES_TEXT_SIZE];
    unsigned allowed_cpus; /* 0 when unknown */
    long rank;
    bool is_crowded; /* it counted in software on more threads than CPUs */
    bool counted, has_regions;
    enum {
        SOCKETS_OWN,
        SOCKETS_READ_FOR_ALL,
        SOCKETS_READ_ELSEWHERE
    } sockets;
    bool is_whole;                 /* every thread was followed from its start */
    bool has_own_scopes;           /* markers, or calls of MPI */
    double working_seconds;        /* of its threads outside regions */
    double counting_seconds;       /* by which counting has held it up */
    double paused_seconds;         /* which are no part of the run */
    struct text_list notes;        /* on why it was counted as it was */
    uint64_t started_ns, ended_ns; /* on the wall clock */
    double seconds_outside;        /* of regions */
    struct packed_rows rows;
    double seconds_in_rows; /* as far as they are in no other */
    unsigned largest_team;
    size_t rank_index; /* the same for processes that ran one after another */
};

struct processes {
    size_t count;
    struct process *items;
};

/* Adds its parallel regions that ran to `rows`, in the trace's order. `labels` keeps the names of
 * the sources, and must last as long as the figures. */
void process_from_trace(struct process *process, struct process_rows *rows,
                        const struct trace_summary *summary, struct catalog *catalog,
                        struct text_list *labels);

/* Every row is a construct of its own. */
void process_from_csv(struct process *process, const struct region_csv *csv, const char *path,
                      struct catalog *catalog);

/* Packs them in place of any that it has, and frees them. */
void process_keep_rows(struct process *process, struct process_rows *rows,
                       const struct catalog *catalog);

void process_free(struct process *process);
void processes_free(struct processes *processes);
