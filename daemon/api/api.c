#include "daemon/api/api.h"

#include "base/macros.h"

static const struct http_route ROUTES[] = {
    {"/healthz", HTTP_ACCESS_PUBLIC, api_handle_health, NULL},
    {"/metrics", HTTP_ACCESS_READ, api_handle_metrics, NULL},
    {"/debug/pprof*", HTTP_ACCESS_READ, api_handle_pprof, NULL},
    {"/api/status", HTTP_ACCESS_READ, api_handle_status, NULL},
    {"/api/process", HTTP_ACCESS_READ, api_handle_process, NULL},
    {"/api/targets", HTTP_ACCESS_READ, api_handle_targets, NULL},
    {"/api/set", HTTP_ACCESS_ADMIN, api_handle_set, NULL},
    {"/api/standstill", HTTP_ACCESS_ADMIN, api_handle_standstill, NULL},
    {"/api/capture", HTTP_ACCESS_ADMIN, api_handle_capture, NULL},
    {"/api/slice", HTTP_ACCESS_COMMAND, api_handle_slice, NULL},
    {"/api/slice/finish", HTTP_ACCESS_COMMAND, api_handle_slice_finish, NULL},
    {"/api/stacks", HTTP_ACCESS_COMMAND, api_handle_stacks, NULL},
};

int api_open(struct api *api, uv_loop_t *loop, struct server *server, const struct settings *settings,
             const struct api_backend *backend, struct error *err) {
    *api = (struct api){.backend = *backend};
    slices_init(&api->slices, loop, &api->backend, settings);
    open_findings_init(&api->findings, loop, settings);
    int code = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(ROUTES) && code == 0; i++)
        code = server_add_route(server, &(struct http_route){ROUTES[i].path, ROUTES[i].access, ROUTES[i].handle, api},
                                err);
    return code;
}

void api_close(struct api *api) {
    open_findings_close(&api->findings);
    if (api->slices.backend != NULL)
        slices_close(&api->slices);
}
