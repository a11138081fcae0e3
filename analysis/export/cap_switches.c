#include "analysis/export/cap_switches.h"

#include "analysis/trace/cursor.h"
#include "analysis/trace/members.h"
#include "preload/trace/format.h"

#include <string.h>

enum {
    FIELD_START,
    FIELD_DURATION,
    FIELD_ASKED_KHZ,
    FIELD_GRANTED_MIN_KHZ,
    FIELD_GRANTED_MAX_KHZ,
    FIELDS,
};

static void read_switch(struct cursor payload, cap_visitor *visit, void *context)
{
    double fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = (double)cursor_number(&payload);
    if (!payload.bad && fields[FIELD_GRANTED_MAX_KHZ] > 0)
        visit(context, fields[FIELD_START] + fields[FIELD_DURATION],
              fields[FIELD_GRANTED_MAX_KHZ] / 1e6);
}

void cap_switches_read(FILE *file, cap_visitor *visit, void *context)
{

    struct members *members = members_open(file);
    const uint8_t *bytes;
    size_t size;
    for (uint64_t position = 0; members_next(members, &bytes, &size) == MEMBER_SOUND; position++) {
        struct cursor member = {bytes, bytes + size, false};
        if (position == 0 && size > strlen(TRACE_MAGIC)) {
            member.at += strlen(TRACE_MAGIC);
            cursor_number(&member); /* the two versions */
            cursor_number(&member);
        }
        if (cursor_number(&member) != position)
            break;
        while (cursor_left(&member)) {
            uint64_t type = cursor_number(&member);
            struct cursor payload = cursor_range(&member, TRACE_MEMBER_MAX);
            if (type == TRACE_CHUNK_SWITCH)
                read_switch(payload, visit, context);
        }
    }
    members_close(members);
}
