#include "daemon/events/writer.h"

#include "base/buffer.h"
#include "base/clock.h"
#include "base/macros.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct events_writer {
    int descriptor;
    size_t limit_bytes;
    pthread_t thread;
    atomic_int failure;
    atomic_bool abandoned;
    _Atomic int64_t progress_ns;

    pthread_mutex_t lock; /* guards the next two */
    struct buffer waiting;
    bool finishing;
    pthread_cond_t changed;

    struct buffer writing; /* the thread's, until it has ended */
    size_t written;
};

/* Whole lines, and few enough for a pipe to take them in one piece: a started command shares our output. */
static size_t next_piece(const uint8_t *bytes, size_t size) {
    const uint8_t *last = memrchr(bytes, '\n', MIN(size, PIPE_BUF));
    return last != NULL ? (size_t)(last + 1 - bytes) : MIN(size, PIPE_BUF);
}

static int write_piece(struct events_writer *writer) {
    const uint8_t *bytes = writer->writing.bytes + writer->written;
    ssize_t size = write(writer->descriptor, bytes, next_piece(bytes, writer->writing.size - writer->written));
    int code = size < 0 ? -errno : 0;
    if (code == -EAGAIN)
        poll(&(struct pollfd){.fd = writer->descriptor, .events = POLLOUT}, 1, -1);
    if (size > 0) {
        writer->written += (size_t)size;
        writer->progress_ns = clock_monotonic();
    }
    return code == -EAGAIN || code == -EINTR ? 0 : code;
}

/* False when no more will come. */
static bool take_waiting(struct events_writer *writer) {
    pthread_mutex_lock(&writer->lock);
    while (writer->waiting.size == 0 && !writer->finishing)
        pthread_cond_wait(&writer->changed, &writer->lock);
    struct buffer spare = writer->writing;
    writer->writing = writer->waiting;
    writer->waiting = (struct buffer){.bytes = spare.bytes, .capacity = spare.capacity};
    writer->written = 0;
    pthread_mutex_unlock(&writer->lock);
    return writer->writing.size > 0;
}

static void *write_all(void *context) {
    struct events_writer *writer = context;
    while (writer->failure == 0 && !writer->abandoned &&
           (writer->written < writer->writing.size || take_waiting(writer)))
        writer->failure = write_piece(writer);
    return NULL;
}

struct events_writer *events_writer_start(int descriptor, size_t limit_bytes, struct error *err) {
    struct events_writer *writer = malloc(sizeof *writer);
    if (writer == NULL) {
        error_out_of_memory(err);
        return NULL;
    }
    *writer = (struct events_writer){.descriptor = descriptor,
                                     .limit_bytes = limit_bytes,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .changed = PTHREAD_COND_INITIALIZER};
    int code = pthread_create(&writer->thread, NULL, write_all, writer);
    if (code == 0)
        return writer;
    free(writer);
    error_system(err, -code, "cannot start a thread");
    return NULL;
}

bool events_writer_put(struct events_writer *writer, const void *line, size_t size) {
    pthread_mutex_lock(&writer->lock);
    size_t before = writer->waiting.size;
    if (before + size <= writer->limit_bytes)
        buffer_append(&writer->waiting, line, size);
    bool taken = writer->waiting.size > before;
    pthread_mutex_unlock(&writer->lock);
    if (before == 0)
        pthread_cond_signal(&writer->changed);
    return taken;
}

int events_writer_failure(struct events_writer *writer) {
    return writer->failure;
}

static void do_nothing(int signal_number) {
    (void)signal_number;
}

static bool join_soon(pthread_t thread) {
    int64_t soon_ns = clock_unix() + 100 * NS_PER_MS;
    return pthread_timedjoin_np(thread, NULL, &(struct timespec){soon_ns / NS_PER_SECOND, soon_ns % NS_PER_SECOND}) ==
           0;
}

/* Only a signal with a handler gets the thread out of a blocked write. */
static void join_or_abandon(struct events_writer *writer, int64_t patience_ns) {
    writer->progress_ns = clock_monotonic();
    while (!join_soon(writer->thread)) {
        if (clock_monotonic() - writer->progress_ns < patience_ns)
            continue;
        writer->abandoned = true;
        sigaction(SIGURG, &(struct sigaction){.sa_handler = do_nothing}, NULL);
        pthread_kill(writer->thread, SIGURG);
    }
}

static uint64_t lines_from(const struct buffer *buffer, size_t start) {
    uint64_t lines = 0;
    for (size_t i = start; i < buffer->size; i++)
        lines += buffer->bytes[i] == '\n';
    return lines;
}

int events_writer_finish(struct events_writer *writer, int64_t patience_ns, uint64_t *dropped) {
    pthread_mutex_lock(&writer->lock);
    writer->finishing = true;
    pthread_mutex_unlock(&writer->lock);
    pthread_cond_signal(&writer->changed);
    join_or_abandon(writer, patience_ns);

    int failure = writer->failure;
    *dropped += lines_from(&writer->writing, writer->written) + lines_from(&writer->waiting, 0);
    buffer_free(&writer->writing);
    buffer_free(&writer->waiting);
    free(writer);
    return failure;
}
