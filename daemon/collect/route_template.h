/* Recovers the template that routed a request, from its path and its route values. Pure. */
#ifndef DOTPROF_COLLECT_ROUTE_TEMPLATE_H
#define DOTPROF_COLLECT_ROUTE_TEMPLATE_H

#include <stdbool.h>

enum { ROUTE_PATH_SIZE = 1024 };

/* Undoes in place the escapes that ASP.NET Core undoes before routing, and drops a slash at the end. */
void route_path_normalize(char *path);

/* Turns the normalized "/orders/7" into "/orders/{id}" in place, given `values` as "[id, 7]", which it overwrites.
 * False if the result may still hold a value. */
bool route_template_recover(char path[ROUTE_PATH_SIZE], char *values);

/* -1 if the path does not fit the template; else the more of it is literal, the higher. */
int route_template_fit(const char *template, const char *path);

#endif
