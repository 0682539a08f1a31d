/* Has libcurl trust the certificate authorities of whichever distribution the program runs on. */
#include "static/stand_ins.h"

#include <curl/curl.h>
#include <stdlib.h>
#include <unistd.h>

CURL *new_bare_handle(void) THE_LIBRARYS(curl_easy_init);
CURL *new_trusting_handle(void) IN_PLACE_OF(curl_easy_init);

static const char *setting_or(const char *variable, const char *otherwise) {
    const char *value = getenv(variable);
    return value != NULL && *value != '\0' ? value : otherwise;
}

static const char *find_bundle(void) {
    static const char *const BUNDLES[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Alpine, Arch */
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* RHEL, Amazon Linux, Azure Linux */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
        "/etc/ssl/cert.pem",                                 /* Alpine */
    };
    for (size_t i = 0; i < sizeof BUNDLES / sizeof *BUNDLES; i++)
        if (access(BUNDLES[i], R_OK) == 0)
            return BUNDLES[i];
    return NULL;
}

CURL *new_trusting_handle(void) {
    CURL *easy = new_bare_handle();
    if (easy != NULL) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, setting_or("SSL_CERT_FILE", find_bundle()));
        curl_easy_setopt(easy, CURLOPT_CAPATH, setting_or("SSL_CERT_DIR", "/etc/ssl/certs"));
    }
    return easy;
}
