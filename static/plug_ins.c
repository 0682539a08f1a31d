/* The static program loads no shared library: one that was built for another C library would crash it. */
#include "static/stand_ins.h"

#include <nss.h>
#include <stddef.h>

void *refuse_library(const char *path, int flags) IN_PLACE_OF(dlopen);

void *refuse_library(const char *path, int flags) {
    (void)path;
    (void)flags;
    return NULL;
}

/* These services are part of glibc. Any other that nsswitch.conf names would be a plug-in. */
__attribute__((constructor)) static void use_built_in_name_services(void) {
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
    __nss_configure_lookup("group", "files");
    __nss_configure_lookup("services", "files");
}
