/* A few borrowed strings: how a setting's list reaches code that knows nothing of settings. */
#ifndef DOTPROF_BASE_TEXT_LIST_H
#define DOTPROF_BASE_TEXT_LIST_H

#include <stddef.h>

enum { TEXT_LIST_MAX_ITEMS = 16 };

struct text_list {
    size_t count;
    const char *items[TEXT_LIST_MAX_ITEMS];
};

#endif
