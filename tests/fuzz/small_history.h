/* A history for the fuzzers to ask about. */
#ifndef DOTPROF_TESTS_FUZZ_SMALL_HISTORY_H
#define DOTPROF_TESTS_FUZZ_SMALL_HISTORY_H

#include "base/clock.h"

#define SMALL_HISTORY_START_NS (INT64_C(1700000000) * NS_PER_SECOND)
#define SMALL_HISTORY_WINDOW_NS (30 * NS_PER_SECOND)

enum { SMALL_HISTORY_WINDOWS = 8 };

struct store;

/* Two processes of "shop" take turns. Each window has every type, and a point of every vital and of one route. */
void small_history_fill(struct store *store);

#endif
