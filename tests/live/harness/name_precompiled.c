/* For each input line "OFFSET TYPE METHOD", separated by tabs, prints the frame's name as an assembly's file gives it,
 * a tab, and the name that those two make. Usage: name_precompiled ASSEMBLY. */
#include "daemon/symbols/ready_to_run.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    struct ready_to_run *image = argc == 2 ? ready_to_run_open(open(argv[1], O_RDONLY)) : NULL;
    if (image == NULL)
        return 1;
    char line[16384];
    while (fgets(line, sizeof line, stdin) != NULL) {
        char *rest = line;
        uint64_t offset = strtoull(strsep(&rest, "\t"), NULL, 10);
        const char *type = strsep(&rest, "\t");
        char listed[CSHARP_NAME_MAX];
        csharp_method_name(type, strsep(&rest, "\n"), listed);
        struct precompiled_function function;
        printf("%s\t%s\n", ready_to_run_find(image, offset, &function) ? function.name : "", listed);
    }
    ready_to_run_close(image);
    return 0;
}
