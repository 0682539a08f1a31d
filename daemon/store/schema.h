/* The stored layout and its versions. Like the rest of database.h's users, these leave a failure in the store. */
#ifndef DOTPROF_STORE_SCHEMA_H
#define DOTPROF_STORE_SCHEMA_H

#include "daemon/store/database.h"

/* Fails with -ENOTSUP if a newer dotprof wrote the file, and -EBADMSG if it is some other program's. Returns the
 * file's version, which is 0 while it is empty. */
int64_t schema_check(struct store *store);

int64_t schema_current_version(void);

/* Brings an empty or older file up to date, all at once or not at all. It needs a transaction. */
void schema_upgrade(struct store *store);

/* Lets this connection read an older file as if it were current, without changing it. */
void schema_read_older(struct store *store, int64_t version);

#endif
