/* What the stack of a task event says about the async method that sent it, as far as its code has names yet. */
#ifndef DOTPROF_COLLECT_ASYNC_FRAMES_H
#define DOTPROF_COLLECT_ASYNC_FRAMES_H

#include "daemon/collect/frames.h"

/* Whether a frame is of the code between an `await` and its event, or between a call and its state machine. */
bool async_frame_is_machinery(const char *name);

enum { ASYNC_SITE_DEPTH = 10, ASYNC_CACHED_ADDRESSES = 4096 };

/* All zeros, with the symbols set, is ready for use. */
struct async_frames {
    struct symbols *symbols;
    struct async_frame {
        uint64_t address;
        uint32_t generation;
        uint32_t function; /* a hash of its name; 0 if it has none yet */
        bool is_machinery;
        bool is_box;        /* it resumed the frames below it */
        bool is_dispatcher; /* and they are compiled with runtime async */
        bool is_server;     /* ASP.NET Core's */
    } cache[ASYNC_CACHED_ADDRESSES];
};

/* Where a method awaits. */
struct async_site {
    int64_t time_ns;
    uint32_t function; /* 0 if it is not known */
    uint8_t depth;     /* 1 if its frame is known; else it is the first of these that is no machinery */
    uint64_t addresses[ASYNC_SITE_DEPTH];
};

/* One call of a method, which is on a stack now. Only its function has to be known. */
struct async_call {
    uint32_t function;
    uint16_t height;         /* of its frame above the thread's first; 0 if that is not known */
    const uint64_t *callers; /* the return addresses above its frame, borrowed from the stack */
    size_t caller_count;
};

/* Also tells the call that is at the site. */
struct async_site async_site_of(struct async_frames *frames, const struct raw_stack *stack, struct async_call *call);

/* Where a task was started: the stack as far as the method that was resumed last. */
struct async_origin {
    int64_t time_ns;
    uint16_t height; /* of its first frame; 0 if that is not known */
    uint16_t depth;
    bool is_truncated;
    bool is_resumed_by_runtime; /* its last method is compiled with runtime async */
    uint64_t addresses[];
};

/* From malloc. */
struct async_origin *async_origin_of(struct async_frames *frames, const struct raw_stack *stack);

static inline size_t async_origin_bytes(size_t depth) {
    return sizeof(struct async_origin) + depth * sizeof(uint64_t);
}

/* The level of the call's frame in the origin; 0 if it is not there. */
size_t async_origin_find(struct async_frames *frames, const struct async_origin *origin, const struct async_call *call);

/* Whether any of the origin's first `depth` frames is ASP.NET Core's. */
bool async_origin_passes_server(struct async_frames *frames, const struct async_origin *origin, size_t depth);

/* Whether a return address in the same method is known to be in the site's statement. */
bool async_site_holds(const struct async_frames *frames, const struct async_site *site, uint64_t address);

#endif
