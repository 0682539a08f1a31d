/* The status document. Each function returns a new reference, or NULL if memory ran out. */
#ifndef DOTPROF_API_STATUS_JSON_H
#define DOTPROF_API_STATUS_JSON_H

#include "daemon/api/backend.h"
#include "daemon/profile/process.h"

#include <jansson.h>

json_t *status_json_process(const struct process_status *status);
json_t *status_json_document(const struct api_backend *backend);

/* As the document and the metrics name it. */
const char *status_generation_name(enum gc_generation generation);

#endif
