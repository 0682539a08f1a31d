/* Takes dotprof's arguments through its own parser, and runs nothing. */
#include "base/error.h"
#include "daemon/cli/command.h"

#include <stdio.h>

int main(int argc, char **argv) {
    struct invocation invocation;
    struct error err;
    if (argc < 2)
        return 2;
    if (invocation_parse(&invocation, argc - 1, argv + 1, &err) == 0)
        return 0;
    fputs(err.text, stderr);
    return 1;
}
