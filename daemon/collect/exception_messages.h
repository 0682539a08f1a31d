/* Bounds the variety of exception messages. Pure. */
#ifndef DOTPROF_COLLECT_EXCEPTION_MESSAGES_H
#define DOTPROF_COLLECT_EXCEPTION_MESSAGES_H

#include "base/map.h"

/* Of one type, the first few stay as they are, and some more with "{n}" for each word that has a digit. */
enum { MESSAGES_EXACT = 4, MESSAGES_PER_TYPE = 16, MESSAGES_IN_ALL = 256, MESSAGE_SIZE = 200 };

#define MESSAGE_OTHER "[other messages]"

/* All zeros has seen none. */
struct exception_messages {
    struct map known;  /* hashes of a type and a message */
    struct map counts; /* by a hash of the type */
};

/* Changes `message`, in place, to the clean line that is to stand for it. */
void exception_messages_admit(struct exception_messages *messages, const char *type, char message[MESSAGE_SIZE]);

/* Forgets all. */
void exception_messages_free(struct exception_messages *messages);

#endif
