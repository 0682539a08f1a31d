/* Lining up text on a terminal. */
#ifndef DOTPROF_BASE_COLUMNS_H
#define DOTPROF_BASE_COLUMNS_H

/* The columns that clean text takes. Where the locale is not UTF-8, each character counts as one. */
int text_columns(const char *text);

#endif
