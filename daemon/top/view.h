/* What `top` shows: the latest windows of one process as a table of methods. No I/O. */
#ifndef DOTPROF_TOP_VIEW_H
#define DOTPROF_TOP_VIEW_H

#include "base/buffer.h"
#include "daemon/profile/filter.h"
#include "daemon/profile/methods.h"
#include "daemon/profile/window_result.h"

enum { TOP_MAX_WINDOWS = 10, TOP_LINE_SIZE = 1024 };

/* Owned windows, oldest first. */
struct top_windows {
    struct window_result *items[TOP_MAX_WINDOWS];
    size_t count;
};

/* Takes ownership. When there is no room, the oldest goes. */
void top_windows_add(struct top_windows *windows, struct window_result *window);
void top_windows_clear(struct top_windows *windows);

/* A frame by name, since ids change with every merge. An empty name is no frame. */
struct top_frame {
    char name[PROFILE_MAX_NAME_BYTES + 1];
    char module[PROFILE_MAX_NAME_BYTES + 1];
};

struct top_view {
    /* Set these, then call top_view_rebuild. */
    struct top_windows windows;
    enum profile_type type;
    enum method_order order;
    bool by_count;
    bool by_line;
    bool own_code;                       /* credit self to the innermost method of the application */
    struct top_frame callee;             /* list its callers instead of all methods */
    const struct profile_filter *filter; /* borrowed; may be NULL */
    struct text_list own_prefixes;
    bool through_daemon;

    struct profile *merged; /* NULL until a window has the type */
    struct method_table table;
    int64_t covered_ns;
};

/* Returns 0, or -ENOMEM and leaves the table empty. */
int top_view_rebuild(struct top_view *view, struct error *err);
void top_view_free(struct top_view *view);

void top_frame_set(struct top_frame *frame, const struct method_row *row);
bool top_frame_is(const struct top_frame *frame, const char *name, const char *module);

struct top_line {
    char text[TOP_LINE_SIZE];
};

/* The process, the type, its total and the time covered. */
struct top_line top_view_title(const struct top_view *view);
/* These two shorten a name to keep the line within `width` columns, as far as they can. */
struct top_line top_view_columns(const struct top_view *view, size_t width);
struct top_line top_view_row(const struct top_view *view, size_t index, size_t width);

/* Appends the view as plain text, with its warnings and its first rows. */
void top_view_print(const struct top_view *view, struct buffer *out);

#endif
