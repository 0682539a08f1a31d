#include "daemon/collect/code_events.h"

#include "base/cursor.h"
#include "base/macros.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

/* A runtime drops an event of more than 64 kB and goes on, whereas a full buffer takes next to nothing more. */
enum { MAX_OVERLONG_EVENTS = 64, BYTES_AFTER_OVERLONG = 4096 };

/* A name that does not fit is counted by the symbols, and its samples show it. */
static void add_method(struct code_events *code, const struct event *event) {
    struct runtime_payload payload = event_payload(event);
    struct runtime_method method;
    bool from_rundown = event->body.metadata->provider == NETTRACE_PROVIDER_RUNDOWN;
    if (!runtime_method_decode(&payload, &method))
        return;
    (void)symbols_add_method(code->symbols, &method, event->body.time_ns, from_rundown);
    il_pairs_see_method(&code->il_pairs, code->symbols, event, &method);
    code->rundown_has_jitted |= from_rundown && (method.flags & RUNTIME_METHOD_JITTED) != 0;
}

static void add_il_map(struct code_events *code, const struct event *event) {
    il_pairs_see_map(&code->il_pairs, code->symbols, event);
}

static void remove_method(struct code_events *code, const struct event *event) {
    struct runtime_payload payload = event_payload(event);
    struct runtime_method method;
    if (runtime_method_brief_decode(&payload, &method))
        symbols_remove_method(code->symbols, &method, event->body.time_ns);
    code->unloaded_ns = event->body.time_ns;
}

static void add_module(struct code_events *code, const struct event *event) {
    struct runtime_payload payload = event_payload(event);
    struct runtime_module module;
    if (runtime_module_decode(&payload, &module))
        (void)symbols_add_module(code->symbols, &module);
}

static void remove_module(struct code_events *code, const struct event *event) {
    struct runtime_payload payload = event_payload(event);
    struct runtime_module module;
    if (runtime_module_decode(&payload, &module))
        symbols_remove_module(code->symbols, &module, event->body.time_ns);
    code->modules_unloaded++;
    code->unloaded_ns = event->body.time_ns;
}

static void see_assembly(struct code_events *code, const struct event *event) {
    struct runtime_payload payload = event_payload(event);
    if (runtime_assembly_is_collectible(&payload))
        code->collectible_ns = event->body.time_ns;
}

static void see_thread(struct code_events *code, const struct event *event) {
    thread_numbers_see(&code->threads, event);
}

static bool decode_path(struct utf16 text, char path[PATH_MAX]) {
    struct text_decoder decoder;
    if (text_decoder_open(&decoder, &(struct error){0}) < 0)
        return false;
    text_decode(&decoder, text, path, PATH_MAX);
    text_decoder_close(&decoder);
    return true;
}

/* A shared framework's folder is named after its exact version. */
static bool version_from_folder(struct utf16 library_path, char *version, size_t size) {
    char path[PATH_MAX];
    char *folder = decode_path(library_path, path) ? strstr(path, "Microsoft.NETCore.App") : NULL;
    if (folder == NULL)
        return false;
    char *rest = NULL;
    strtok_r(folder, "/\\", &rest);
    text_copy(version, size, strtok_r(NULL, "/\\", &rest));
    return isdigit((unsigned char)version[0]);
}

static void read_version(struct code_events *code, const struct event *event) {
    struct runtime_payload payload = event_payload(event);
    struct runtime_information runtime;
    if (!runtime_information_decode(&payload, &runtime) ||
        version_from_folder(runtime.runtime_path, code->runtime_version, sizeof code->runtime_version))
        return;
    bool is_core_3 = runtime.major == 4; /* it still bears the version of .NET Framework */
    snprintf(code->runtime_version, sizeof code->runtime_version, "%d.%d", is_core_3 ? 3 : runtime.major,
             is_core_3 ? 1 : runtime.minor);
}

/* The rest of a command line can hold secrets. The host puts the entry assembly's full path after the program's. */
static void read_program(struct code_events *code, const struct event *event) {
    struct cursor payload = cursor_over(event->body.payload, event->body.payload_size);
    char line[PATH_MAX];
    if (!decode_path(cursor_utf16(&payload), line))
        return;
    const char *end = strstr(line, " /");
    snprintf(code->program, sizeof code->program, "%.*s", end != NULL ? (int)(end - line) : 0, line);
}

static void begin_rundown(struct code_events *code, const struct event *event) {
    code->rundown_source = event->source;
    code->rundown_began_ns = event->body.time_ns;
    code->rundown_has_jitted = false;
    code->rundown_losses = 0;
}

static void complete_rundown(struct code_events *code, const struct event *event) {
    bool was_cut = code->rundown_losses > MAX_OVERLONG_EVENTS ||
                   (code->rundown_losses > 0 && code->bytes_since_loss < BYTES_AFTER_OVERLONG);
    if (code->rundown_source != event->source || was_cut)
        return;
    if (code->rundown_has_jitted) {
        code->lacks_overlong = code->rundown_losses > 0;
        symbols_rundown_complete(code->symbols, code->rundown_began_ns);
        code->jitted_rundown_ns = code->rundown_began_ns;
    } else {
        symbols_precompiled_listed(code->symbols, code->rundown_began_ns);
    }
    code->complete_rundown_ns = code->rundown_began_ns;
    code->rundown_source = 0;
}

typedef void code_handler(struct code_events *code, const struct event *event);

static code_handler *handler_for(const struct nettrace_metadata *metadata) {
    enum { ID_LIMIT = RUNTIME_EVENT_IL_MAP + 1 };
    static code_handler *const live[ID_LIMIT] = {
        [RUNTIME_EVENT_METHOD_LOAD_VERBOSE] = add_method,      [RUNTIME_EVENT_METHOD_UNLOAD] = remove_method,
        [RUNTIME_EVENT_METHOD_UNLOAD_VERBOSE] = remove_method, [RUNTIME_EVENT_MODULE_LOAD] = add_module,
        [RUNTIME_EVENT_MODULE_UNLOAD] = remove_module,         [RUNTIME_EVENT_ASSEMBLY_LOAD] = see_assembly,
        [RUNTIME_EVENT_ASSEMBLY_UNLOAD] = see_assembly,        [RUNTIME_EVENT_IL_MAP] = add_il_map,
        [RUNTIME_EVENT_THREAD_CREATED] = see_thread,
    };
    static code_handler *const rundown[ID_LIMIT] = {
        [RUNDOWN_EVENT_METHOD_VERBOSE] = add_method, [RUNDOWN_EVENT_MODULE] = add_module,
        [RUNDOWN_EVENT_INFORMATION] = read_version,  [RUNDOWN_EVENT_BEGIN] = begin_rundown,
        [RUNDOWN_EVENT_COMPLETE] = complete_rundown, [RUNDOWN_EVENT_ASSEMBLY] = see_assembly,
        [RUNDOWN_EVENT_IL_MAP] = add_il_map,         [RUNDOWN_EVENT_THREAD] = see_thread,
    };
    if (metadata->id >= ID_LIMIT)
        return NULL;
    if (metadata->provider == NETTRACE_PROVIDER_RUNTIME)
        return live[metadata->id];
    if (metadata->provider == NETTRACE_PROVIDER_RUNDOWN)
        return rundown[metadata->id];
    bool is_process_info =
        metadata->id == EVENTPIPE_EVENT_PROCESS_INFO && metadata->provider == NETTRACE_PROVIDER_EVENTPIPE;
    return is_process_info ? read_program : NULL;
}

void code_events_free(struct code_events *code) {
    il_pairs_free(&code->il_pairs);
}

const struct runtime_traits *code_events_traits(const struct code_events *code) {
    return code->runtime_version[0] != '\0' ? runtime_traits_of_version(code->runtime_version)
                                            : runtime_traits(code->runtime_major);
}

bool code_events_wants(const struct nettrace_metadata *metadata) {
    return handler_for(metadata) != NULL;
}

bool code_events_is_il_map(const struct nettrace_metadata *metadata) {
    return (metadata->id == RUNTIME_EVENT_IL_MAP || metadata->id == RUNDOWN_EVENT_IL_MAP) &&
           handler_for(metadata) == add_il_map;
}

static void see_loss(struct code_events *code, const struct event *event) {
    struct event_loss loss;
    memcpy(&loss, event->body.payload, sizeof loss);
    il_pairs_see_loss(&code->il_pairs, event->source);
    if (event->source != code->rundown_source)
        return;
    code->rundown_losses += MIN(loss.count, UINT32_MAX);
    if (!loss.is_told_last)
        code->bytes_since_loss = 0;
}

void code_events_feed(struct code_events *code, const struct event *event) {
    if (event->kind == EVENT_LOST)
        see_loss(code, event);
    else if (event->source == code->rundown_source)
        code->bytes_since_loss += event->body.payload_size;
    code_handler *handle = event->kind == EVENT_TRACED ? handler_for(event->body.metadata) : NULL;
    if (handle != NULL)
        handle(code, event);
}
