#include "daemon/api/page.h"

#include "base/macros.h"
#include "daemon/api/history.h"
#include "daemon/http/routes.h"

/* The page may talk to this daemon and to nobody else, and can never turn text into markup. */
static const char POLICY[] = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
                             "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                             "require-trusted-types-for 'script'";

static const unsigned char DOCUMENT[] = {
#include "web/index.html.inc"
};

static const unsigned char STYLE[] = {
#include "web/page.css.inc"
};

static const unsigned char SCRIPT[] = {
#include "web/page.mjs.inc"
};

struct asset {
    const char *path;
    const char *content_type;
    const unsigned char *bytes;
    size_t size;
};

static const struct asset ASSETS[] = {
    {"/", "text/html; charset=utf-8", DOCUMENT, sizeof DOCUMENT},
    {"/assets/page.css", "text/css; charset=utf-8", STYLE, sizeof STYLE},
    {"/assets/page.js", "text/javascript; charset=utf-8", SCRIPT, sizeof SCRIPT},
};

static void send_asset(struct http_request *request, void *context) {
    const struct asset *asset = context;
    struct http_reply reply = {.content_type = asset->content_type,
                               .body = (void *)asset->bytes,
                               .size = asset->size,
                               .body_is_static = true,
                               .content_security_policy = POLICY};
    http_send(request, &reply);
}

int page_add_routes(struct server *server, const struct settings *settings, struct error *err) {
    /* Public, because a browser sends no token when it opens a page. The page then asks for one. */
    for (size_t i = 0; i < ARRAY_LENGTH(ASSETS); i++) {
        struct http_route route = {ASSETS[i].path, HTTP_ACCESS_PUBLIC, send_asset, (void *)&ASSETS[i]};
        int result = server_add_route(server, &route, err);
        if (result < 0)
            return result;
    }
    return history_add_routes(server, settings, err);
}
