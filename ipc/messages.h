/* The messages of the .NET diagnostic protocol, to and from bytes. No I/O. */
#ifndef DOTPROF_IPC_MESSAGES_H
#define DOTPROF_IPC_MESSAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define IPC_MAGIC "DOTNET_IPC_V1" /* with its NUL, the start of every request and reply */
#define IPC_HEADER_SIZE 20
#define IPC_MAX_MESSAGE_SIZE 65535 /* the header's size field has 16 bits */
#define IPC_ADVERTISE_SIZE 34
#define IPC_MAX_ENVIRONMENT_SIZE (4 << 20)

/* The rundown that every runtime knows. Before .NET 9 any other non-zero value means this one. */
#define IPC_RUNDOWN_DEFAULT UINT64_C(0x80020139)

/* All zero for a runtime that does not tell: .NET Core 3. */
struct ipc_version {
    int major;
    int minor;
    int patch;
};

/* Random for each runtime instance, so it names a process across PID namespaces. */
struct ipc_cookie {
    uint8_t bytes[16];
};

enum ipc_filter {
    IPC_FILTER_NONE,
    IPC_FILTER_ONLY,   /* only the listed event ids */
    IPC_FILTER_EXCEPT, /* all but the listed event ids */
};

struct ipc_provider {
    const char *name; /* UTF-8, not empty */
    uint64_t keywords;
    uint32_t level;
    const char *arguments;  /* "key=value;key=value", or NULL */
    enum ipc_filter filter; /* ignored before .NET 10 */
    const uint32_t *event_ids;
    size_t event_id_count;
};

struct ipc_session_config {
    const struct ipc_provider *providers;
    size_t provider_count;     /* at least one */
    uint32_t buffer_mb;        /* above zero */
    uint64_t rundown_keywords; /* 0: no rundown when the session stops */
    bool omit_stacks;          /* ignored before .NET 9 */
    int runtime_major;         /* picks CollectTracing2, 4 (.NET 9) or 5 (.NET 10 and later); 0 if unknown */
};

/* The commands without arguments, numbered as in the protocol's process set. */
enum ipc_process_command {
    IPC_PROCESS_INFO = 0x00,
    IPC_RESUME_RUNTIME = 0x01,
    IPC_PROCESS_ENVIRONMENT = 0x02,
    IPC_PROCESS_INFO_2 = 0x04,
};

/* A whole request. The caller frees bytes. */
struct ipc_message {
    uint8_t *bytes;
    size_t size;
};

/* Each gives a whole, valid request or none: a malformed one can crash a runtime.
 * -EINVAL for a config that breaks the rules above, -EMSGSIZE past IPC_MAX_MESSAGE_SIZE, -ENOMEM. */
int ipc_encode_start_session(const struct ipc_session_config *config, struct ipc_message *message, struct error *err);
int ipc_encode_stop_session(uint64_t session_id, struct ipc_message *message, struct error *err);
int ipc_encode_process_command(enum ipc_process_command command, struct ipc_message *message, struct error *err);

/* The same request as ipc_encode_process_command gives, for when nothing may be allocated. */
void ipc_encode_bare_command(enum ipc_process_command command, uint8_t bytes[IPC_HEADER_SIZE]);

struct ipc_reply_header {
    bool refused; /* the payload is an error code: see ipc_decode_refusal */
    size_t payload_size;
};

/* The decoders take untrusted bytes, and return -EPROTO for any that are no such message. */
int ipc_decode_reply_header(const uint8_t bytes[IPC_HEADER_SIZE], struct ipc_reply_header *header, struct error *err);

/* Always fails: -ENOSYS if the runtime does not know the command, otherwise -EREMOTEIO or -EPROTO. */
int ipc_decode_refusal(const uint8_t *payload, size_t size, struct error *err);

int ipc_decode_session_id(const uint8_t *payload, size_t size, uint64_t *session_id, struct error *err);

/* Text is clean, and cut to fit. */
struct ipc_process_info {
    uint64_t pid; /* in the process's own namespace */
    struct ipc_cookie cookie;
    char command_line[1024];  /* can hold secrets: never store, log or send it */
    char entry_assembly[256]; /* empty before .NET 6, and on 6 while start-up is suspended */
    char runtime_version[64]; /* "8.0.15", without a build suffix; "5" on .NET 5, which does not tell */
    struct ipc_version version;
};

/* command is IPC_PROCESS_INFO or IPC_PROCESS_INFO_2. */
int ipc_decode_process_info(enum ipc_process_command command, const uint8_t *payload, size_t size,
                            struct ipc_process_info *info, struct error *err);

/* The reply to IPC_PROCESS_ENVIRONMENT is only the size of a block that follows it. */
int ipc_decode_environment_size(const uint8_t *payload, size_t size, size_t *block_size, struct error *err);

/* "NAME=value" entries in UTF-8, each ended by a NUL, as in /proc/PID/environ. The caller frees entries. */
struct ipc_environment {
    char *entries;
    size_t size;
};

int ipc_decode_environment(const uint8_t *block, size_t size, struct ipc_environment *environment, struct error *err);

/* What a runtime sends when it connects to a diagnostic port. */
struct ipc_advertise {
    struct ipc_cookie cookie;
    uint64_t pid; /* in the process's own namespace */
};

int ipc_decode_advertise(const uint8_t bytes[IPC_ADVERTISE_SIZE], struct ipc_advertise *advertise, struct error *err);

#endif
