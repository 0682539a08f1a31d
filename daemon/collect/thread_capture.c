#include "daemon/collect/thread_capture.h"

#include "base/error.h"
#include "daemon/collect/poll.h"

bool thread_capture_begin(struct thread_capture *capture) {
    capture->dump = thread_dump_new();
    return capture->dump != NULL;
}

void thread_capture_free(struct thread_capture *capture) {
    thread_dump_free(capture->dump);
    map_free(&capture->places);
    *capture = (struct thread_capture){0};
}

struct dumped_thread *thread_capture_find(const struct thread_capture *capture, uint64_t thread_id) {
    const uint64_t *place = map_find(&capture->places, thread_id);
    return place != NULL ? &capture->dump->threads[*place] : NULL;
}

static bool add_stack(struct thread_capture *capture, struct frames *frames, const struct event *event) {
    if (capture->first_ns == 0)
        capture->first_ns = event->body.time_ns;
    uint32_t ids[FRAMES_MAX_DEPTH];
    struct raw_stack stack = raw_stack_of(event);
    struct dumped_thread thread = {(uint32_t)event->body.thread_id, .frames = ids,
                                   .depth = frames_of_stack(frames, &stack, ids)};
    return thread_dump_add(capture->dump, &thread);
}

void thread_capture_add_call(struct thread_capture *capture, struct frames *frames, const struct event *call) {
    enum { MAX_CALLS = 8 };
    if (raw_stack_of(call).depth == 0 || (capture->dump == NULL && !thread_capture_begin(capture)))
        return;
    capture->complete_ns = call->body.time_ns;
    if (capture->dump->count < MAX_CALLS)
        (void)add_stack(capture, frames, call);
}

void thread_capture_add(struct thread_capture *capture, struct frames *frames, const struct event *sample) {
    if (capture->dump == NULL || capture->complete_ns != 0)
        return;
    if (thread_capture_find(capture, sample->body.thread_id) != NULL) {
        capture->complete_ns = sample->body.time_ns;
        return;
    }
    capture->is_cut |= !add_stack(capture, frames, sample) ||
                       !map_put(&capture->places, sample->body.thread_id, capture->dump->count - 1);
}

static void name_frames(struct dumped_thread *thread, const struct frames *frames, struct profile *names) {
    frames_resolve(frames, thread->frames, thread->depth, thread->frames);
    size_t kept = 0;
    for (size_t i = 0; i < thread->depth; i++) {
        struct frame_facts frame = frames_facts(frames, thread->frames[i]);
        if (kept > 0 || i + 1 == thread->depth || !frame_is_poll(frame.name))
            thread->frames[kept++] = profile_locate(names, profile_frame(names, frame.name, frame.module), frame.lines);
    }
    thread->depth = kept;
}

struct thread_dump *thread_capture_finish(struct thread_capture *capture, const struct frames *frames) {
    struct thread_dump *dump = capture->dump;
    if (dump == NULL)
        return NULL;
    for (size_t i = 0; i < dump->count; i++)
        name_frames(&dump->threads[i], frames, dump->names);
    struct error ignored;
    if (capture->is_cut || (capture->complete_ns == 0 && dump->count > 0))
        (void)profile_add_note(dump->names, "Some threads may be missing.", &ignored);
    thread_dump_finish(dump);
    capture->dump = NULL;
    thread_capture_free(capture);
    return dump;
}
