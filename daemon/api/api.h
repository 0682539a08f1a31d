/* The daemon's routes, but for the page's. */
#ifndef DOTPROF_API_API_H
#define DOTPROF_API_API_H

#include "daemon/api/backend.h"
#include "daemon/api/open_findings.h"
#include "daemon/api/slices.h"
#include "daemon/http/routes.h"

/* The context of every handler below. */
struct api {
    struct api_backend backend;
    struct slices slices;
    struct open_findings findings;
};

/* Adds the routes. `backend` is copied. `api` must stay in place until the loop has ended. */
int api_open(struct api *api, uv_loop_t *loop, struct server *server, const struct settings *settings,
             const struct api_backend *backend, struct error *err);

/* Call it before server_close. Cancels the running slices; the backend is not used afterwards. Accepts all zeros. */
void api_close(struct api *api);

void api_handle_health(struct http_request *request, void *context);
void api_handle_status(struct http_request *request, void *context);
void api_handle_process(struct http_request *request, void *context);
void api_handle_set(struct http_request *request, void *context);
void api_handle_standstill(struct http_request *request, void *context);
void api_handle_capture(struct http_request *request, void *context);
void api_handle_targets(struct http_request *request, void *context);
void api_handle_metrics(struct http_request *request, void *context);
void api_handle_pprof(struct http_request *request, void *context);
void api_handle_slice(struct http_request *request, void *context);
void api_handle_slice_finish(struct http_request *request, void *context);
void api_handle_stacks(struct http_request *request, void *context);

#endif
