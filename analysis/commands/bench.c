#include "analysis/commands/command.h"
#include "analysis/measure_aloud.h"
#include "analysis/message.h"
#include "microbench/machine_cache.h"
#include "microbench/machine_file.h"
#include "microbench/save_text.h"
#include "preload/platform/printable.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char help[] =
    "Usage: ucprof bench [--quick] [--threads N] [-o FILE]\n"
    "Measures this machine's peak FLOP/s, bandwidths and latencies, from one thread up to all.\n"
    "The profile is cached for 'ucprof report', under $XDG_CACHE_HOME/ucprof or ~/.cache/ucprof.\n"
    "Run it on an idle machine of the kind that runs your program. It takes about 20 seconds.\n"
    "\n"
    "  --quick            take fewer samples, in at most 10 seconds\n"
    "  --threads N        use at most N threads (default: every CPU that this process may use)\n"
    "  -o, --output FILE  also write the profile to FILE as JSON; '-' is standard output\n"
    "  -h, --help         print this text\n"
    "\n"
    "Example: srun --exclusive --cpu-bind=none -n 1 ucprof bench -o node.json\n"
    "         ucprof report --machine node.json ucprof-traces\n";

struct request {
    struct measure_options options;
    const char *output;
    bool help;
};

static bool parse_threads(const char *text, unsigned *threads)
{
    char *end;
    unsigned long number = strtoul(text, &end, 10);
    *threads = number;
    return isdigit((unsigned char)*text) && !*end && number > 0 && number == *threads;
}

static int parse_request(struct request *request, int argc, char **argv)
{
    static const struct option options[] = {
        {"quick", no_argument, NULL, 'q'},
        {"threads", required_argument, NULL, 't'},
        {"output", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    for (int option; (option = getopt_long(argc, argv, ":o:h", options, NULL)) != -1;) {
        switch (option) {
        case 'q':
            request->options.quick = true;
            break;
        case 't':
            if (!parse_threads(optarg, &request->options.threads))
                return message_usage("bench", "--threads needs a whole number above 0, not '%s'",
                                     optarg);
            break;
        case 'o':
            if (!*optarg)
                return message_usage("bench", "-o needs a file name");
            request->output = optarg;
            break;
        case 'h':
            request->help = true;
            break;
        default:
            return message_bad_option("bench", option, argv);
        }
    }
    if (optind < argc)
        return message_usage("bench", "unexpected argument '%s'", argv[optind]);
    return EXIT_DONE;
}

static void print_figures(const double *figures, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (isnan(figures[i]))
            printf(" %9s", "-");
        else
            printf(" %9.1f", figures[i]);
    }
}

static void print_roofs(const struct machine *machine)
{
    static const char row[] = "%-10s %9s %9s %9s %9s %9s %9s %10s\n";
    printf(row, "", "DP peak", "SP peak", "L1", "L2", "LLC", "DRAM", "DP balance");
    printf(row, "Threads", "GFLOP/s", "GFLOP/s", "GB/s", "GB/s", "GB/s", "GB/s", "FLOP/byte");
    for (unsigned point = 0; point < machine->point_count; point++) {
        const struct roofs *roofs = &machine->points[point];
        printf("%-10u", roofs->threads);
        print_figures(roofs->peak_gflops, MACHINE_PRECISIONS);
        print_figures(roofs->bandwidth_gbs, MEMORY_LEVELS);
        printf(" %10.2f\n", roofs->peak_gflops[TRACE_DOUBLE] / roofs->bandwidth_gbs[LEVEL_DRAM]);
    }
    printf("%-30s", "Latency of one thread, ns");
    print_figures(machine->latency_ns, MEMORY_LEVELS);
    putchar('\n');
}

static void print_widths(const struct roofs *roofs)
{
    static const char *const precisions[MACHINE_PRECISIONS] = {"DP", "SP"};
    char title[48];
    snprintf(title, sizeof title, "GFLOP/s of %u thread%s", roofs->threads,
             roofs->threads == 1 ? "" : "s");
    printf("%-30s %9s %9s %9s %9s\n", title, "scalar", "128 bits", "256 bits", "512 bits");
    for (unsigned precision = 0; precision < MACHINE_PRECISIONS; precision++) {
        printf("%-30s", precisions[precision]);
        print_figures(roofs->width_gflops[precision], TRACE_WIDTHS);
        putchar('\n');
    }
}

static void print_summary(const struct machine *machine)
{
    struct host host = machine->host;
    make_printable(host.name);
    make_printable(host.cpu);
    printf("Measured on %s%s\n%s; %u CPU%s; caches %s\n\n", host.name,
           machine->quick ? " (quick)" : "", *host.cpu ? host.cpu : "Unknown CPU", host.cpus,
           host.cpus == 1 ? "" : "s", *host.caches ? host.caches : "unknown");
    print_roofs(machine);
    putchar('\n');
    print_widths(&machine->points[machine->point_count - 1]);
}

static bool is_standard_output(const char *path)
{
    struct stat named, standard;
    return strcmp(path, "-") == 0 ||
           (stat(path, &named) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
            named.st_dev == standard.st_dev && named.st_ino == standard.st_ino);
}

static int print_json(const struct machine *machine)
{
    char *text = machine_format(machine);
    if (!text)
        return message_failed("out of memory; raise the memory limit");
    fputs(text, stdout);
    free(text);
    return EXIT_DONE;
}

/* Returns whether the cache now has a profile at least as full as this one. */
static bool cache(const struct machine *machine)
{
    struct failure failure;
    char path[PATH_MAX];
    int result = machine_cache_path(path, &machine->host, &failure);
    if (result == 0)
        result = machine_cache_store(machine, &failure);
    if (result < 0)
        message("the profile is not cached: %s", failure.text);
    else if (result == MACHINE_CACHE_KEPT_FULLER)
        message("kept the fuller profile in %s; remove it to cache a lesser one", path);
    else
        message("cached in %s", path);
    return result >= 0;
}

static int run_bench(int argc, char **argv)
{
    struct request request = {0};
    int status = parse_request(&request, argc, argv);
    if (status != EXIT_DONE)
        return status;
    if (request.help) {
        fputs(help, stdout);
        return EXIT_DONE;
    }

    struct machine machine;
    struct failure failure;
    bool to_stdout = request.output && is_standard_output(request.output);
    if (request.output && !to_stdout && save_text_check(request.output, &failure) < 0)
        return message_failed("%s", failure.text);
    if (measure_aloud(&machine, request.options, &failure) < 0)
        return message_failed("%s", failure.text);

    /* Files first: a closed pipe on standard output ends the process. */
    if (request.output && !to_stdout && machine_save(&machine, request.output, &failure) < 0)
        status = message_failed("%s", failure.text);
    if (!cache(&machine) && !request.output)
        status = EXIT_FAILED;
    if (to_stdout)
        return print_json(&machine);
    print_summary(&machine);
    return status;
}

COMMAND(bench, "measure this machine's roofs and latencies", run_bench);
