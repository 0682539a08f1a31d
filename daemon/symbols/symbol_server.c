#include "daemon/symbols/symbol_server.h"

#include "base/backoff.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/side_job.h"
#include "base/text.h"
#include "daemon/symbols/symbol_folder.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_RETRY_NS (10 * NS_PER_SECOND)

enum { CONNECT_SECONDS = 10, STALL_SECONDS = 30, CLOSE_SECONDS = 2, MAX_REDIRECTS = 5, MICROSOFT_ID_DIGITS = 40 };

struct symbol_server {
    atomic_size_t users; /* the owner, and the fetches */
    atomic_size_t first_attempts;
    atomic_bool is_closed;
    pthread_mutex_t turn; /* one transfer at a time, so that the folder passes its limit by one file at most */
    uint64_t cache_bytes;
    char url[PATH_MAX];
    char folder[PATH_MAX];
};

struct fetch {
    struct symbol_server *server;
    struct elf_symbols *symbols;
    struct build_id id;
    char library[NAME_MAX + 1];
    size_t limit_bytes;
    bool is_first;
    int fd; /* of the transfer */
    uint64_t received;
};

struct symbol_server *symbol_server_new(const struct symbol_server_options *options) {
    struct symbol_server *server = malloc(sizeof *server);
    if (server == NULL)
        return NULL;
    *server = (struct symbol_server){1, .turn = PTHREAD_MUTEX_INITIALIZER, .cache_bytes = options->cache_bytes};
    int length = (int)strlen(options->url);
    snprintf(server->url, sizeof server->url, "%.*s", length - text_ends_with(options->url, "/"), options->url);
    snprintf(server->folder, sizeof server->folder, "%s/symbols", options->state_dir);
    return server;
}

static void leave(struct symbol_server *server) {
    if (--server->users == 0)
        free(server);
}

/* The TLS library must not be in use while the program exits. */
void symbol_server_close(struct symbol_server *server) {
    if (server == NULL)
        return;
    server->is_closed = true;
    if (pthread_mutex_timedlock(&server->turn, &(struct timespec){time(NULL) + CLOSE_SECONDS, 0}) == 0)
        pthread_mutex_unlock(&server->turn);
    leave(server);
}

bool symbol_server_is_busy(const struct symbol_server *server) {
    return server != NULL && server->first_attempts > 0;
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *context) {
    struct fetch *fetch = context;
    fetch->received += size * count;
    ssize_t written = fetch->received <= fetch->server->cache_bytes ? write(fetch->fd, bytes, size * count) : 0;
    return (size_t)MAX(written, 0);
}

static int on_progress(void *context, curl_off_t total, curl_off_t received, curl_off_t to_send, curl_off_t sent) {
    (void)total, (void)received, (void)to_send, (void)sent;
    return ((const struct fetch *)context)->server->is_closed;
}

static CURLcode transfer(struct fetch *fetch, const char *url, long *status) {
    CURL *easy = curl_easy_init();
    if (easy == NULL)
        return CURLE_OUT_OF_MEMORY;
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "dotprof/" DOTPROF_VERSION);
    curl_easy_setopt(easy, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(easy, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(easy, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(easy, CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(easy, CURLOPT_REDIR_PROTOCOLS, (long)(CURLPROTO_HTTP | CURLPROTO_HTTPS));
#endif
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, (long)KIB);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_bytes);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, fetch);
    curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(easy, CURLOPT_XFERINFODATA, fetch);
    CURLcode code = curl_easy_perform(easy);
    curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, status);
    curl_easy_cleanup(easy);
    return code;
}

/* Into the fetch's file. -ENOENT if the server has none, -EFBIG if it is too large, and -EAGAIN if it may yet come. */
static int download(struct fetch *fetch, const char *key, struct error *err) {
    char url[sizeof fetch->server->url + NAME_MAX];
    snprintf(url, sizeof url, "%s/%s", fetch->server->url, key);
    long status = 0;
    CURLcode code = transfer(fetch, url, &status);
    if (code == CURLE_OK)
        return 0;
    if (fetch->received > fetch->server->cache_bytes)
        return error_set(err, -EFBIG, "the file is larger than symbol_cache_size");
    if (code != CURLE_HTTP_RETURNED_ERROR)
        return error_set(err, -EAGAIN, "%s", curl_easy_strerror(code));
    return error_set(err, status == 404 || status == 400 ? -ENOENT : -EAGAIN, "the server answered %ld", status);
}

static int download_by_either_key(struct fetch *fetch, struct error *err) {
    char key[NAME_MAX];
    int padding = MAX(MICROSOFT_ID_DIGITS - (int)strlen(fetch->id.hex), 0);
    snprintf(key, sizeof key, "_.debug/elf-buildid-sym-%s%.*d/_.debug", fetch->id.hex, padding, 0);
    if (download(fetch, key, err) == 0)
        return 0;
    snprintf(key, sizeof key, "buildid/%s/debuginfo", fetch->id.hex);
    return err->code == -ENOENT ? download(fetch, key, err) : err->code;
}

static int read_symbols(const struct fetch *fetch, int fd, struct error *err) {
    Elf *elf = elf_open_untrusted(fd);
    bool is_used = elf != NULL && strcmp(elf_build_id(elf).hex, fetch->id.hex) == 0 &&
                   elf_symbols_improve(fetch->symbols, elf, fetch->limit_bytes);
    elf_end(elf);
    return is_used ? 0 : error_set(err, -EBADMSG, "the file is of another build, or has no symbols that fit in memory");
}

/* The file has another name until it has proved whole. */
static int fetch_into(struct fetch *fetch, int folder, struct error *err) {
    char part[NAME_MAX];
    snprintf(part, sizeof part, "%s.%d.part", fetch->id.hex, gettid());
    fetch->received = 0;
    fetch->fd = openat(folder, part, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fetch->fd < 0)
        return error_system(err, -errno, "cannot write to %s", fetch->server->folder);
    int code = download_by_either_key(fetch, err);
    if (code == 0)
        code = read_symbols(fetch, fetch->fd, err);
    close(fetch->fd);
    if (code < 0 || renameat(folder, part, folder, fetch->id.hex) < 0)
        unlinkat(folder, part, 0);
    symbol_folder_trim(folder, fetch->server->cache_bytes);
    return code;
}

static int attempt(struct fetch *fetch, struct error *err) {
    int folder = symbol_folder_open(fetch->server->folder);
    if (folder < 0)
        return error_system(err, folder, "cannot open %s", fetch->server->folder);
    int kept = symbol_folder_get(folder, fetch->id.hex);
    int code = kept >= 0 ? read_symbols(fetch, kept, err) : kept;
    if (kept >= 0)
        close(kept);
    if (code < 0) {
        pthread_mutex_lock(&fetch->server->turn);
        code = fetch->server->is_closed ? 0 : fetch_into(fetch, folder, err);
        pthread_mutex_unlock(&fetch->server->turn);
    }
    close(folder);
    return code;
}

static void end_first_attempt(struct fetch *fetch) {
    elf_symbols_await_better(fetch->symbols, false);
    fetch->server->first_attempts -= fetch->is_first;
    fetch->is_first = false;
}

static void run(void *state) {
    struct fetch *fetch = state;
    struct backoff retry = {0};
    for (;;) {
        struct error err;
        int code = attempt(fetch, &err);
        if (code < 0 && code != -ENOENT && fetch->is_first && !fetch->server->is_closed)
            log_warn("cannot fetch the symbols of %s: %s", fetch->library, err.text);
        end_first_attempt(fetch);
        if (code != -EAGAIN && !error_is_shortage(code))
            return;
        backoff_extend(&retry, 0, FIRST_RETRY_NS, NS_PER_HOUR);
        sleep((unsigned)(retry.pause_ns / NS_PER_SECOND));
        if (fetch->server->is_closed || elf_symbols_users(fetch->symbols) <= 2) /* the cache, and this */
            return;
    }
}

static void release(void *state) {
    struct fetch *fetch = state;
    end_first_attempt(fetch);
    elf_symbols_release(fetch->symbols);
    leave(fetch->server);
    free(fetch);
}

void symbol_server_fetch(struct symbol_server *server, struct elf_symbols *symbols, const struct build_id *id,
                         const char *library, size_t limit_bytes) {
    static const struct side_job_calls calls = {run, NULL, release};
    struct fetch *fetch = malloc(sizeof *fetch);
    if (fetch == NULL)
        return;
    *fetch = (struct fetch){server, elf_symbols_retain(symbols), *id, .limit_bytes = limit_bytes, .is_first = true};
    text_copy(fetch->library, sizeof fetch->library, library);
    server->users++;
    server->first_attempts++;
    elf_symbols_await_better(symbols, true);
    side_job_abandon(side_job_start(NULL, &calls, fetch));
}
