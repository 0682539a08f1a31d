/* A thread's own events bear the id of its current activity, but samples do not, so each thread's activity is tracked.
 * The task library's SetActivityId event reports every change. A trace without that event is followed by pairing the
 * creation of each task and continuation with its start, which misses awaits of a ValueTask. */
#include "daemon/collect/activities.h"

#include "base/cursor.h"
#include "base/macros.h"
#include "base/map.h"
#include "daemon/collect/activity_id.h"
#include "daemon/collect/activity_route.h"
#include "daemon/collect/task_event.h"
#include "nettrace/request_events.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>

/* Beside those in task_event.h. */
enum task_event_id {
    TASK_SCHEDULED_EVENT = 7,
    TASK_STARTED_EVENT = 8,
    TASK_COMPLETED_EVENT = 9,
    TASK_CONTINUATION_SCHEDULED_EVENT = 12,
    TASK_CONTINUATION_COMPLETE_EVENT = 13,
    TASK_SET_ACTIVITY_ID_EVENT = 25,
};

enum {
    KEY_OTHER = 1,   /* of every name that did not fit */
    NAME_SIZE = 256, /* bytes */
    NESTING_MAX = 4, /* activities in one name; deeper ones go under their parent's */
    RECENT_MAX = 32768,
    THREADS_MAX = 65536,
};

const char activity_cost_warning[] =
    "--activities makes the application write an event whenever a thread takes up or leaves a request, which can cost "
    "half of its throughput at tens of thousands of requests a second. Its activity tracking stays on until it "
    "exits";

/* Keeps at least the RECENT_MAX keys that were put last, so that entries whose end never comes cannot pile up. */
struct recent_map {
    struct map newer;
    struct map older;
};

/* Packed into a map's value. */
struct open_activity {
    uint16_t key;
    uint16_t parent_key;
    uint32_t kind; /* see kind_of */
};

struct activity_name {
    char *text;
    unsigned nesting;
};

struct activities {
    struct recent_map open;  /* hash of an activity's id -> struct open_activity */
    struct recent_map tasks; /* see task_of -> the key under which it was created */
    struct map threads;      /* thread id -> key, for the threads that have one */
    struct map keys;         /* hash of a name -> key */
    struct activity_name names[ACTIVITY_KEY_LIMIT];
    uint32_t next_key;
    bool changes_reported; /* SetActivityId is on */
    bool limit_reached;
    struct text_decoder decoder;
};

static const uint64_t *recent_find(const struct recent_map *map, uint64_t key) {
    const uint64_t *value = map_find(&map->newer, key);
    return value != NULL ? value : map_find(&map->older, key);
}

/* False if an entry, this or an old one, was dropped. */
static bool recent_put(struct recent_map *map, uint64_t key, uint64_t value) {
    bool dropped = false;
    if (map->newer.count >= RECENT_MAX) {
        dropped = map->older.count > 0;
        map_free(&map->older);
        *map = (struct recent_map){.older = map->newer};
    }
    return map_put(&map->newer, key, value) && !dropped;
}

static void recent_remove(struct recent_map *map, uint64_t key) {
    map_remove(&map->newer, key);
    map_remove(&map->older, key);
}

static void recent_free(struct recent_map *map) {
    map_free(&map->newer);
    map_free(&map->older);
}

struct activities *activities_new(void) {
    struct activities *activities = calloc(1, sizeof *activities);
    struct error ignored;
    if (activities == NULL || text_decoder_open(&activities->decoder, &ignored) < 0) {
        free(activities);
        return NULL;
    }
    activities->next_key = KEY_OTHER + 1;
    return activities;
}

void activities_free(struct activities *activities) {
    if (activities == NULL)
        return;
    for (uint32_t key = 0; key < activities->next_key; key++)
        free(activities->names[key].text);
    recent_free(&activities->open);
    recent_free(&activities->tasks);
    map_free(&activities->threads);
    map_free(&activities->keys);
    text_decoder_close(&activities->decoder);
    free(activities);
}

const char *activities_name(const struct activities *activities, uint32_t key) {
    return key == KEY_OTHER ? "other activities" : activities->names[key].text;
}

const char *activities_note(const struct activities *activities) {
    if (activities->limit_reached)
        return "There were too many activities or names of them: some samples are under [other activities], or none.";
    if (activities->next_key == KEY_OTHER + 1)
        return "No activity began while this was recorded. It takes ASP.NET Core requests, or Start events of an "
               "EventSource named in --providers; a trace must also hold " NETTRACE_TASK_PROVIDER ":0x40080.";
    return NULL;
}

static uint32_t key_of_name(struct activities *activities, const char *text, unsigned nesting) {
    uint64_t hash = XXH3_64bits(text, strlen(text));
    const uint64_t *known = map_find(&activities->keys, hash);
    if (known != NULL && strcmp(activities->names[*known].text, text) == 0)
        return (uint32_t)*known;
    char *copy = known == NULL && activities->next_key < ACTIVITY_KEY_LIMIT ? strdup(text) : NULL;
    if (copy == NULL || !map_put(&activities->keys, hash, activities->next_key)) {
        free(copy);
        activities->limit_reached = true;
        return KEY_OTHER;
    }
    activities->names[activities->next_key] = (struct activity_name){copy, nesting};
    return activities->next_key++;
}

static bool is_from(const struct nettrace_metadata *metadata, const char *provider) {
    return metadata->provider == NETTRACE_PROVIDER_OTHER && strcmp(metadata->provider_name, provider) == 0;
}

/* Before .NET 5 a stream gives no opcode, and the name tells. */
static enum nettrace_opcode opcode_of(const struct nettrace_metadata *metadata) {
    if (metadata->provider != NETTRACE_PROVIDER_OTHER)
        return NETTRACE_OPCODE_INFO;
    if (metadata->opcode == NETTRACE_OPCODE_START || text_ends_with(metadata->name, "Start"))
        return NETTRACE_OPCODE_START;
    if (metadata->opcode == NETTRACE_OPCODE_STOP || text_ends_with(metadata->name, "Stop"))
        return NETTRACE_OPCODE_STOP;
    return NETTRACE_OPCODE_INFO;
}

/* Of the event's name without "Start" or "Stop". */
static size_t stem_length(const char *name) {
    return strlen(name) - (text_ends_with(name, "Start") ? 5 : text_ends_with(name, "Stop") ? 4 : 0);
}

/* Equal for a Start event and its Stop. A Stop whose Start came before the session bears its parent's id. */
static uint32_t kind_of(const struct nettrace_metadata *metadata) {
    return (uint32_t)XXH3_64bits(metadata->name, stem_length(metadata->name));
}

/* A request is always a root: that it runs within a connection explains nothing. */
static uint32_t key_of_request(struct activities *activities, const struct nettrace_event *event) {
    char method[24], path[2048], route[NAME_SIZE / 2], text[NAME_SIZE];
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    text_decode(&activities->decoder, cursor_utf16(&payload), method, sizeof method);
    text_decode(&activities->decoder, cursor_utf16(&payload), path, sizeof path);
    activity_route_from_path(path, route, sizeof route);
    snprintf(text, sizeof text, "%s %s", method, route);
    text_clean(text);
    return key_of_name(activities, text, 1);
}

static uint32_t key_of_user_activity(struct activities *activities, const char *event_name, uint32_t parent_key) {
    const struct activity_name *parent = &activities->names[parent_key];
    if (parent_key == KEY_OTHER || parent->nesting >= NESTING_MAX)
        return parent_key;
    char stem[NAME_SIZE / 4], text[2 * NAME_SIZE];
    size_t length = stem_length(event_name);
    text_copy(stem, MIN(sizeof stem, length > 0 ? length + 1 : SIZE_MAX), event_name);
    if (parent->text == NULL)
        snprintf(text, sizeof text, "%s", stem);
    else
        snprintf(text, sizeof text, "%s > %s", parent->text, stem);
    return key_of_name(activities, text, parent->nesting + 1);
}

static struct open_activity find_open(const struct activities *activities, const uint8_t *id) {
    struct open_activity activity = {0};
    const uint64_t *value = recent_find(&activities->open, activity_id_hash(id));
    if (value != NULL)
        memcpy(&activity, value, sizeof activity);
    return activity;
}

static uint32_t start_activity(struct activities *activities, const struct nettrace_event *event) {
    struct open_activity activity = find_open(activities, event->activity_id);
    if (activity.key != ACTIVITY_NONE || activity_id_hash(event->activity_id) == 0)
        return activity.key; /* the event made no id of its own */
    const struct nettrace_metadata *metadata = event->metadata;
    activity.parent_key = find_open(activities, event->related_activity_id).key;
    activity.kind = kind_of(metadata);
    activity.key = (uint16_t)(metadata->id == HOSTING_EVENT_START && is_from(metadata, NETTRACE_HOSTING_PROVIDER)
                                  ? key_of_request(activities, event)
                                  : key_of_user_activity(activities, metadata->name, activity.parent_key));
    uint64_t value;
    memcpy(&value, &activity, sizeof value);
    if (!recent_put(&activities->open, activity_id_hash(event->activity_id), value))
        activities->limit_reached = true;
    return activity.key;
}

static uint32_t stop_activity(struct activities *activities, const struct nettrace_event *event) {
    struct open_activity activity = find_open(activities, event->activity_id);
    if (activity.kind != kind_of(event->metadata))
        return activity.key;
    recent_remove(&activities->open, activity_id_hash(event->activity_id));
    return activity.parent_key;
}

/* The run of a task and the wait for it are different work under one task id. */
static uint64_t task_of(const struct nettrace_event *event) {
    struct cursor payload = cursor_over(event->payload, event->payload_size);
    cursor_skip(&payload, 2 * sizeof(int32_t)); /* the scheduler and the current task */
    return 2 * (uint64_t)cursor_u32(&payload) + (event->metadata->id >= TASK_WAIT_BEGIN_EVENT);
}

/* Work is reported as started before its context is restored, so that event does not yet bear its activity's id. */
static uint32_t follow_task(struct activities *activities, const struct nettrace_event *event, uint32_t borne) {
    const uint64_t *created_under;
    switch (event->metadata->id) {
    case TASK_SCHEDULED_EVENT:
    case TASK_WAIT_BEGIN_EVENT:
    case TASK_CONTINUATION_SCHEDULED_EVENT:
        (void)recent_put(&activities->tasks, task_of(event), borne);
        return borne;
    case TASK_STARTED_EVENT:
    case TASK_WAIT_END_EVENT:
        created_under = recent_find(&activities->tasks, task_of(event));
        return created_under != NULL ? (uint32_t)*created_under : borne;
    case TASK_COMPLETED_EVENT:
    case TASK_CONTINUATION_COMPLETE_EVENT:
        return ACTIVITY_NONE;
    default:
        return borne;
    }
}

static uint32_t follow_task_library(struct activities *activities, const struct nettrace_event *event) {
    if (event->metadata->id == TASK_SET_ACTIVITY_ID_EVENT && event->payload_size >= NETTRACE_ACTIVITY_ID_SIZE) {
        activities->changes_reported = true;
        return find_open(activities, event->payload).key;
    }
    uint32_t borne = find_open(activities, event->activity_id).key;
    return activities->changes_reported ? borne : follow_task(activities, event, borne);
}

/* ASP.NET Core's HostStart is named like an activity, but spans the life of the process. */
static enum nettrace_opcode role_of(const struct nettrace_metadata *metadata) {
    bool is_request = metadata->id == HOSTING_EVENT_START || metadata->id == HOSTING_EVENT_STOP;
    return !is_request && is_from(metadata, NETTRACE_HOSTING_PROVIDER) ? NETTRACE_OPCODE_INFO : opcode_of(metadata);
}

/* The key of the thread that wrote the event, from then on. */
static uint32_t key_after(struct activities *activities, const struct nettrace_event *event) {
    if (is_from(event->metadata, NETTRACE_TASK_PROVIDER))
        return follow_task_library(activities, event);
    switch (role_of(event->metadata)) {
    case NETTRACE_OPCODE_START:
        return start_activity(activities, event);
    case NETTRACE_OPCODE_STOP:
        return stop_activity(activities, event);
    default:
        return find_open(activities, event->activity_id).key;
    }
}

static bool is_own_event(const struct event *event) {
    return event->kind == EVENT_TRACED && event->body.metadata->provider != NETTRACE_PROVIDER_SAMPLER;
}

bool activities_wants(const struct nettrace_metadata *metadata) {
    if (metadata->provider == NETTRACE_PROVIDER_RUNTIME)
        return metadata->id == RUNTIME_EVENT_WORKER_WAIT; /* it bears no id, which ends whatever ran before */
    if (is_from(metadata, NETTRACE_TASK_PROVIDER))
        return metadata->id == TASK_SET_ACTIVITY_ID_EVENT ||
               (metadata->id >= TASK_SCHEDULED_EVENT && metadata->id <= TASK_CONTINUATION_COMPLETE_EVENT);
    return role_of(metadata) != NETTRACE_OPCODE_INFO;
}

void activities_feed(struct activities *activities, const struct event *event) {
    /* After a loss any thread may have moved on. A full table is one of threads that ended within an activity. */
    if (event->kind == EVENT_LOST || activities->threads.count >= THREADS_MAX)
        map_free(&activities->threads);
    if (!is_own_event(event))
        return;
    uint32_t key = key_after(activities, &event->body);
    if (key == ACTIVITY_NONE)
        map_remove(&activities->threads, event->body.thread_id);
    else if (!map_put(&activities->threads, event->body.thread_id, key))
        activities->limit_reached = true;
}

uint32_t activities_of(const struct activities *activities, const struct event *event) {
    if (is_own_event(event))
        return find_open(activities, event->body.activity_id).key;
    const uint64_t *key = map_find(&activities->threads, event->body.thread_id);
    return key != NULL ? (uint32_t)*key : ACTIVITY_NONE;
}
