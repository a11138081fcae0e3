#include "preload/platform/uncore/plan_file.h"

#include "preload/platform/array.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILE_BYTES_MAX = 16 << 20,
    MOST_KHZ = 10 * PLAN_MILLION,
};

static const char blanks[] = " \t", digits[] = "0123456789", hex[] = "0123456789abcdefABCDEF";
static const char byte_order_mark[] = "\xef\xbb\xbf";

struct parser {
    struct plan *plan;
    char *rest; /* of the line */
    const char *build_id, *module_path;
};

static bool is_all(const char *word, const char *characters)
{
    return *word && !word[strspn(word, characters)];
}

/* Empty at the end of the line. */
static const char *next_word(struct parser *parser)
{
    char *word = parser->rest + strspn(parser->rest, blanks);
    char *end = word + strcspn(word, " \t#");
    parser->rest = end + (*end && *end != '#');
    *end = '\0';
    return word;
}

static bool parse_millionths(const char *word, uint64_t *value)
{
    size_t whole = strspn(word, digits);
    const char *fraction = word + whole + (word[whole] == '.');
    if (whole > 9 || (*fraction ? !is_all(fraction, digits) : whole == 0))
        return false;
    *value = strtoull(word, NULL, 10) * PLAN_MILLION;
    for (unsigned unit = PLAN_MILLION / 10; *fraction; unit /= 10)
        *value += (*fraction++ - '0') * unit;
    return true;
}

static bool take_cap(struct parser *parser, uint32_t *khz)
{
    const char *word = next_word(parser);
    uint64_t value;
    if (strcasecmp(word, "max") == 0)
        *khz = UNCORE_UNCAPPED;
    else if (strcasecmp(word, "keep") == 0)
        *khz = PLAN_KEEP;
    else if (parse_millionths(word, &value) && value >= UNCORE_STEP_KHZ && value <= MOST_KHZ)
        *khz = value;
    else
        return false;
    return true;
}

static bool take_mode(struct parser *parser)
{
    const char *word = next_word(parser);
    parser->plan->mode = strcasecmp(word, "pin") == 0 ? UNCORE_PIN : UNCORE_CAP;
    return parser->plan->mode == UNCORE_PIN || strcasecmp(word, "cap") == 0;
}

static bool take_hold(struct parser *parser)
{
    const char *word = next_word(parser);
    unsigned long ms = strtoul(word, NULL, 10);
    parser->plan->hold_ms = ms;
    return is_all(word, digits) && ms >= PLAN_LEAST_HOLD_MS && ms <= PLAN_MOST_HOLD_MS;
}

static bool take_basis(struct parser *parser)
{
    const char *word = next_word(parser);
    parser->plan->reference = strcasecmp(word, "reference") == 0 ? next_word(parser) : NULL;
    return parser->plan->reference ? *parser->plan->reference : strcasecmp(word, "measured") == 0;
}

static bool take_prediction(struct parser *parser)
{
    return parse_millionths(next_word(parser), &parser->plan->time_millionths) &&
           parse_millionths(next_word(parser), &parser->plan->energy_millionths);
}

static bool take_module(struct parser *parser)
{
    parser->build_id = next_word(parser);
    char *path = parser->rest + strspn(parser->rest, blanks), *end = path + strlen(path);
    while (end > path && strchr(blanks, end[-1]))
        *--end = '\0';
    parser->module_path = path;
    parser->rest = end;
    return is_all(parser->build_id, hex) && *path;
}

static bool take_caps(struct parser *parser, struct plan_region *region)
{
    return take_cap(parser, &region->during_khz) && take_cap(parser, &region->after_khz);
}

static bool take_others(struct parser *parser)
{
    parser->plan->has_others = true;
    return take_caps(parser, &parser->plan->others);
}

static bool take_region(struct parser *parser)
{
    struct plan_region *region = &parser->plan->regions[parser->plan->region_count++];
    const char *offset = next_word(parser);
    *region = (struct plan_region){.build_id = parser->build_id,
                                   .path = parser->module_path,
                                   .offset = strtoull(offset, NULL, 16)};
    return parser->build_id && strncasecmp(offset, "0x", 2) == 0 && is_all(offset + 2, hex) &&
           take_caps(parser, region);
}

static const struct {
    const char *word;
    bool (*take)(struct parser *parser);
    const char *form;
} keywords[] = {
    {"region", take_region,
     "'region 0xOFFSET DURING AFTER' below a module, where a cap is in GHz (such as 1.6), max or "
     "keep"},
    {"others", take_others,
     "'others DURING AFTER', where a cap is in GHz (such as 1.6), max or keep"},
    {"module", take_module, "'module BUILD-ID PATH'"},
    {"mode", take_mode, "'mode cap' or 'mode pin'"},
    {"hold-ms", take_hold, "'hold-ms' and a whole number from 10 to 60000"},
    {"basis", take_basis, "'basis measured' or 'basis reference NAME'"},
    {"predicted", take_prediction, "'predicted TIME-RATIO ENERGY-RATIO'"},
};

/* Returns NULL, or what the line should have been. */
static const char *take_line(struct parser *parser, const char *word)
{
    for (size_t i = 0; i < ARRAY_LENGTH(keywords); i++)
        if (strcasecmp(word, keywords[i].word) == 0)
            return keywords[i].take(parser) && !*next_word(parser) ? NULL : keywords[i].form;
    return "region, module, others, mode, hold-ms, basis or predicted, or # before a comment";
}

static int fail_as_foreign(const char *path, struct failure *failure)
{
    return fail(failure, EINVAL, "%s is not a plan; 'ucprof plan' writes one", path);
}

static int take_header(struct parser *parser, const char *word, const char *path,
                       struct failure *failure)
{
    const char *version = next_word(parser);
    if (strcasecmp(word, PLAN_MAGIC) != 0 || !is_all(version, digits) || *next_word(parser))
        return fail_as_foreign(path, failure);
    if (strtoul(version, NULL, 10) > PLAN_VERSION)
        return fail(failure, ENOTSUP, "%s is a plan of version %.20s; it needs a later ucprof",
                    path, version);
    return 0;
}

static char *cut_line(char **text)
{
    char *line = *text, *end = line + strcspn(line, "\r\n");
    *text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
    *end = '\0';
    return line;
}

static int parse(struct plan *plan, const char *path, struct failure *failure)
{
    char *text = plan->text;
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    struct parser parser = {.plan = plan};
    bool has_header = false;
    for (unsigned number = 1; *text; number++) {
        parser.rest = cut_line(&text);
        const char *word = next_word(&parser), *form;
        if (!*word)
            continue;
        if (!has_header) {
            int result = take_header(&parser, word, path, failure);
            if (result < 0)
                return result;
            has_header = true;
        } else if ((form = take_line(&parser, word))) {
            return fail(failure, EINVAL, "%s:%u: expected %s", path, number, form);
        }
    }
    if (has_header && plan->region_count == 0 && !plan->has_others)
        return fail(failure, EINVAL, "%s lists no region; 'ucprof plan' writes a whole plan", path);
    return has_header ? 0 : fail_as_foreign(path, failure);
}

static void *map_zeros(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static int fail_to_read(const char *path, struct failure *failure)
{
    return fail(failure, errno, "cannot read the plan %s: %s; 'ucprof plan' writes one", path,
                strerrordesc_np(errno));
}

static int read_text(struct plan *plan, int fd, const char *path, struct failure *failure)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > FILE_BYTES_MAX)
        return fail_as_foreign(path, failure);
    size_t size = status.st_size, length = 0;
    plan->text = map_zeros(plan->text_bytes = size + 1);
    plan->region_bytes = (size / strlen("region") + 1) * sizeof *plan->regions;
    plan->regions = map_zeros(plan->region_bytes);
    ssize_t got = plan->text && plan->regions ? 1 : -1;
    while (got > 0 && (got = read(fd, plan->text + length, size - length)) > 0)
        length += got;
    if (got < 0)
        return fail_to_read(path, failure);
    if (strlen(plan->text) < length)
        return fail(failure, EINVAL, "%s is not a plan in plain text; save it as UTF-8", path);
    return 0;
}

int plan_load(struct plan *plan, const char *path, struct failure *failure)
{
    *plan = (struct plan){.hold_ms = PLAN_HOLD_MS};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return fail_to_read(path, failure);
    int result = read_text(plan, fd, path, failure);
    close(fd);
    if (result < 0 || (result = parse(plan, path, failure)) < 0)
        plan_unload(plan);
    return result;
}

void plan_unload(struct plan *plan)
{
    if (plan->text)
        munmap(plan->text, plan->text_bytes);
    if (plan->regions)
        munmap(plan->regions, plan->region_bytes);
    *plan = (struct plan){0};
}
