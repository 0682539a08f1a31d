/* The HTML output: the viewer and its profiles in one file that needs no server and no network. */
#include "base/error.h"
#include "daemon/format/format.h"
#include "daemon/format/viewer_data.h"

static const unsigned char STYLE[] = {
#include "web/viewer.css.inc"
};

static const unsigned char SCRIPT[] = {
#include "web/viewer.mjs.inc"
};

/* The policy keeps the file from ever making a request, or turning text into markup. */
static const char HEAD[] = "<!DOCTYPE html>\n"
                           "<html lang=\"en\">\n"
                           "<head>\n"
                           "<meta charset=\"utf-8\">\n"
                           "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; "
                           "style-src 'unsafe-inline'; script-src 'unsafe-inline'; "
                           "require-trusted-types-for 'script'\">\n"
                           "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                           "<title>dotprof</title>\n"
                           "<link rel=\"icon\" href=\"data:,\">\n";

static int write_contents(FILE *out, const struct profile_set *set, struct error *err) {
    char title[PROFILE_TITLE_SIZE];
    fputs("{\"title\":", out);
    viewer_data_write_string(out, profile_set_title(set, title));
    fprintf(out, ",\"by_count\":%s,\"profiles\":[", set->by_count ? "true" : "false");
    for (size_t i = 0; i < set->profile_count; i++) {
        fputs(i == 0 ? "" : ",", out);
        struct viewer_subject subject = {.profile = set->profiles[i],
                                         .base = set->bases != NULL ? set->bases[i] : NULL,
                                         .others_have_bases = set->bases != NULL};
        if (set->growths != NULL && set->bases == NULL)
            subject.growth = set->growths[i];
        int result = viewer_data_write(out, &subject, err);
        if (result < 0)
            return result;
    }
    fputs("]}", out);
    return 0;
}

int html_write(FILE *out, const struct profile_set *set, struct error *err) {
    if (set->profile_count == 0)
        return error_set(err, -EINVAL, "there is no profile to show");
    fputs(HEAD, out);
    fputs("<style>\n", out);
    fwrite(STYLE, 1, sizeof STYLE, out);
    fputs("</style>\n</head>\n<body>\n<noscript>This flame graph needs JavaScript.</noscript>\n"
          "<script type=\"application/json\" id=\"profiles\">",
          out);
    int result = write_contents(out, set, err);
    if (result < 0)
        return result;
    fputs("</script>\n<script type=\"module\">\n", out);
    fwrite(SCRIPT, 1, sizeof SCRIPT, out);
    fputs("</script>\n</body>\n</html>\n", out);
    return 0;
}
