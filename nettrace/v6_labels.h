/* The lists of labels that a stream has defined since its last sequence point. An event refers to one of them. */
#ifndef DOTPROF_NETTRACE_V6_LABELS_H
#define DOTPROF_NETTRACE_V6_LABELS_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"

enum label_kind {
    LABEL_ACTIVITY_ID = 1,
    LABEL_RELATED_ACTIVITY_ID = 2,
    LABEL_TRACE_ID = 3,
    LABEL_SPAN_ID = 4,
    LABEL_TEXT = 5,
    LABEL_NUMBER = 6,
    LABEL_OPCODE = 7,
    LABEL_KEYWORDS = 8,
    LABEL_LEVEL = 9,
    LABEL_VERSION = 10,
};

/* Borrows from its list. */
struct label {
    enum label_kind kind;
    bool is_last;
    struct cursor key;   /* of a text or a number */
    struct cursor bytes; /* a text, or the 16 of an id */
    uint64_t number;     /* the value of any other; signed for LABEL_NUMBER */
};

/* False at the end of the list, or at a damaged label, which fails the cursor. */
bool label_next(struct cursor *list, struct label *label);

/* All zeros but the limit is an empty table. */
struct label_table {
    size_t limit;        /* bytes */
    struct buffer lists; /* as the stream had them */
    struct map by_id;    /* where each lies there */
};

/* Returns 0, -EPROTO, -EMSGSIZE or -ENOMEM. */
int label_table_add_block(struct label_table *table, struct cursor block, struct error *err);

/* False if there is no such list. It lasts until the table changes. */
bool label_table_find(const struct label_table *table, uint32_t id, struct cursor *list);

size_t label_table_bytes(const struct label_table *table);
void label_table_clear(struct label_table *table);

#endif
