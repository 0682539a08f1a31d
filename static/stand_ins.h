/* What the static program has in place of the files and plug-ins that its libraries would load from the machine.
 *
 * The linker sends calls of NAME to __wrap_NAME, and __real_NAME is then the library's own. */
#ifndef DOTPROF_STATIC_STAND_INS_H
#define DOTPROF_STATIC_STAND_INS_H

/* Follows a declaration, to give it the linker's name. link.sh finds the functions to wrap by these names. */
#define IN_PLACE_OF(name) __asm__("__wrap_" #name)
#define THE_LIBRARYS(name) __asm__("__real_" #name)

#endif
