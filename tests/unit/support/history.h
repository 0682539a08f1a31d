/* A state folder with a store writer, for the tests of daemon/store/. */
#ifndef DOTPROF_TESTS_UNIT_SUPPORT_HISTORY_H
#define DOTPROF_TESTS_UNIT_SUPPORT_HISTORY_H

#include "base/clock.h"
#include "daemon/profile/window_result.h"
#include "daemon/store/store.h"
#include "daemon/store/store_writer.h"

/* The start of an hour long past. Times below are seconds after it. */
#define HISTORY_EPOCH_NS (INT64_C(480000) * NS_PER_HOUR)
#define HISTORY_WINDOW_SECONDS 30

struct history {
    char folder[32];
    uv_loop_t loop;
    struct store_retention retention;
    struct store_writer *writer;
};

/* Makes the folder. The writer is not yet open. */
void history_create(struct history *history);
/* Closes the writer, and removes the folder. */
void history_destroy(struct history *history);

int history_try_open(struct history *history);
void history_open(struct history *history);
void history_close(struct history *history);
/* history_create and history_open. */
void history_start(struct history *history);
struct store *history_reader(const struct history *history);

/* A window of the service "shop", with one profile, written as for profile_of. */
struct window_result *history_window(int pid, int64_t start_s, enum profile_type type, const char *lines);
/* Runs the loop until the writer has nothing left to do but wait. */
void history_settle(struct history *history);
void history_store(struct history *history, struct window_result *window);

struct store_range history_range(int64_t since_s, int64_t until_s);
/* NULL if there is none. */
struct profile *history_read(const struct history *history, enum profile_type type, int64_t since_s, int64_t until_s);
/* The total of that profile; -1 if there is none. */
int64_t history_total(const struct history *history, enum profile_type type, int64_t since_s, int64_t until_s);

/* Runs SQL on the file, as another program would, and returns the first number that it yields. */
int64_t history_sql(const struct history *history, const char *sql);

struct history_path {
    char text[128];
};

struct history_path history_file(const struct history *history, const char *name);

#endif
