#include "daemon/symbols/sequence_points.h"

#include "base/macros.h"
#include "daemon/symbols/assembly_metadata.h"

/* A longer method has no lines, which keeps every look-up short. */
#define POINTS_LIMIT_BYTES (128 * KIB)

enum { LINE_LIMIT = 0x20000000 };

struct point {
    uint32_t il;
    uint32_t document;
    uint32_t line;  /* a hidden point keeps that of the last visible one, or 0 */
    bool is_hidden; /* the compiler's own code */
    bool is_brace;
};

struct reader {
    struct cursor cursor;
    struct point point;
    bool has_begun;
};

/* The lowest bit is the sign. */
static int32_t take_signed(struct cursor *cursor) {
    const uint8_t *start = cursor->at;
    uint32_t number = metadata_take_number(cursor);
    int bits = cursor->at - start == 1 ? 6 : cursor->at - start == 2 ? 13 : 28;
    return (int32_t)(number >> 1) - (int32_t)((number & 1) << bits);
}

static void take_position(struct cursor *cursor, struct point *point) {
    uint32_t lines = metadata_take_number(cursor);
    uint32_t columns = metadata_take_number(cursor);
    point->is_hidden = lines == 0 && columns == 0;
    point->is_brace = lines == 0 && columns == 1;
    if (point->is_hidden)
        return;
    point->line += point->line == 0 ? metadata_take_number(cursor) : (uint32_t)take_signed(cursor);
    (void)metadata_take_number(cursor); /* the column */
    if (point->line == 0 || point->line >= LINE_LIMIT)
        cursor_fail(cursor);
}

static bool take_point(struct reader *reader) {
    struct cursor *cursor = &reader->cursor;
    if (cursor_left(cursor) == 0)
        return false;
    uint32_t step = metadata_take_number(cursor);
    while (step == 0 && reader->has_begun && !cursor->failed) {
        reader->point.document = metadata_take_number(cursor);
        step = metadata_take_number(cursor);
    }
    reader->has_begun = true;
    reader->point.il += step;
    take_position(cursor, &reader->point);
    return !cursor->failed;
}

static struct line_range range_of(const struct point *point) {
    return (struct line_range){point->document, point->line, point->line};
}

/* Hidden code goes with the statement before it, as in a stack trace, or else with the method's first. A brace makes
 * no code of its own, so it counts only where there is nothing else. */
struct line_range sequence_points_find(struct cursor points, uint32_t document, struct il_span span) {
    if (cursor_left(&points) > POINTS_LIMIT_BYTES)
        return (struct line_range){0};
    (void)metadata_take_number(&points); /* the signature of the locals */
    document = document != 0 ? document : metadata_take_number(&points);
    struct reader reader = {points, .point.document = document};
    const struct point *point = &reader.point;
    struct line_range range = {0};
    bool is_brace = false;
    while (take_point(&reader) && (point->il < span.end || range.document == 0)) {
        if (point->is_hidden)
            continue;
        if (point->il <= span.first || range.document == 0 || (is_brace && !point->is_brace)) {
            range = range_of(point);
            is_brace = point->is_brace;
        } else if (!point->is_brace && point->document == range.document) {
            range.first = MIN(range.first, point->line);
            range.last = MAX(range.last, point->line);
        }
    }
    return reader.cursor.failed ? (struct line_range){0} : range;
}
