/* The first frame of a chain of holders: "static Shop.Prices.Changed", "[a thread's stack]", or several such that share
 * an object. */
#ifndef DOTPROF_PROFILE_HEAP_ROOTS_H
#define DOTPROF_PROFILE_HEAP_ROOTS_H

#include "daemon/profile/flat.h"

#define HEAP_STATIC "static "
#define HEAP_THREAD_STATIC "thread static "
#define HEAP_SHARED_BY_SEVERAL "[shared by several roots]"

enum { HEAP_SHARERS_NAMED = 3 };

/* The most telling first. */
enum heap_root_rank { HEAP_RANK_OWN_FIELD, HEAP_RANK_BARE_FIELD, HEAP_RANK_FRAMEWORK_FIELD, HEAP_RANK_OTHER };
enum heap_root_rank heap_root_rank(const char *root);

/* Whether it is a field of the application, which those of `own_code` are even in a namespace of .NET's. */
bool heap_root_is_own_field(const char *root, const struct text_list *own_code);

/* "[shared by static A.B and a thread's stack]". A root past HEAP_SHARERS_NAMED is written as "others". */
struct frame_name heap_shared_root(const char *const *roots, size_t count);

/* For a table: with .NET's fields in a shared root cut to their class and name, and to as many as keep it short. */
struct frame_name heap_root_brief(const char *root);

/* Stacks and .NET's queues refer to other objects at each moment, so which roots share an object changes though nothing
 * has grown. This keeps only the application's fields in a shared root. One such field then stands alone, and with
 * none it is HEAP_SHARED_BY_SEVERAL. */
struct frame_name heap_root_steady(const char *root);

/* A copy with every root made steady, which the caller frees in either case. Returns 0 or -ENOMEM. */
int heap_roots_make_steady(const struct profile *holders, struct profile **copy, struct error *err);

#endif
