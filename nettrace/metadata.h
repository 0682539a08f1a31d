/* What a stream says about each kind of event that it holds. */
#ifndef DOTPROF_NETTRACE_METADATA_H
#define DOTPROF_NETTRACE_METADATA_H

#include <stdbool.h>
#include <stdint.h>

#define NETTRACE_RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define NETTRACE_RUNDOWN_PROVIDER "Microsoft-Windows-DotNETRuntimeRundown"
#define NETTRACE_SAMPLER_PROVIDER "Microsoft-DotNETCore-SampleProfiler"
#define NETTRACE_EVENTPIPE_PROVIDER "Microsoft-DotNETCore-EventPipe"
#define NETTRACE_TASK_PROVIDER "System.Threading.Tasks.TplEventSource"
#define NETTRACE_HOSTING_PROVIDER "Microsoft.AspNetCore.Hosting"
#define NETTRACE_SYSTEM_PROVIDER "Universal.System"
#define NETTRACE_KERNEL_PROVIDER "Universal.Events"

/* Objects and arrays nest no deeper than this. A description that does is kept without its fields. */
#define NETTRACE_FIELD_DEPTH_MAX 16

/* Stands for the version of a runtime's event in format 6 where that is 0 or not given. Only runtimes from 10 on get
 * there, and a recorder that has dropped the first event of a kind does not learn its version. */
#define NETTRACE_NEWEST_VERSION 255

enum nettrace_provider {
    NETTRACE_PROVIDER_OTHER,
    NETTRACE_PROVIDER_RUNTIME,
    NETTRACE_PROVIDER_RUNDOWN,
    NETTRACE_PROVIDER_SAMPLER,
    NETTRACE_PROVIDER_EVENTPIPE,
    NETTRACE_PROVIDER_SYSTEM,
    NETTRACE_PROVIDER_KERNEL,
};

enum nettrace_opcode {
    NETTRACE_OPCODE_INFO = 0,
    NETTRACE_OPCODE_START = 1,
    NETTRACE_OPCODE_STOP = 2,
};

enum nettrace_type {
    NETTRACE_TYPE_OBJECT = 1,
    NETTRACE_TYPE_BOOLEAN = 3,
    NETTRACE_TYPE_CHAR = 4,
    NETTRACE_TYPE_INT8 = 5,
    NETTRACE_TYPE_UINT8 = 6,
    NETTRACE_TYPE_INT16 = 7,
    NETTRACE_TYPE_UINT16 = 8,
    NETTRACE_TYPE_INT32 = 9,
    NETTRACE_TYPE_UINT32 = 10,
    NETTRACE_TYPE_INT64 = 11,
    NETTRACE_TYPE_UINT64 = 12,
    NETTRACE_TYPE_FLOAT = 13,
    NETTRACE_TYPE_DOUBLE = 14,
    NETTRACE_TYPE_DECIMAL = 15,
    NETTRACE_TYPE_DATE_TIME = 16,
    NETTRACE_TYPE_GUID = 17,
    NETTRACE_TYPE_STRING = 18,
    NETTRACE_TYPE_ARRAY = 19,
    /* Only in format 6: */
    NETTRACE_TYPE_VARINT = 20,
    NETTRACE_TYPE_VARUINT = 21,
    NETTRACE_TYPE_FIXED_ARRAY = 22,
    NETTRACE_TYPE_UTF8_UNIT = 23,
    NETTRACE_TYPE_RELATIVE_ARRAY = 24, /* its elements lie elsewhere in the payload, counted from after the field */
    NETTRACE_TYPE_ABSOLUTE_ARRAY = 25, /* likewise, from the payload's start */
    NETTRACE_TYPE_BOOLEAN8 = 26,
};

struct nettrace_field {
    const char *name; /* clean text; may be empty */
    uint32_t type;    /* an enum nettrace_type, or a code that we do not know */
    uint32_t member_count;
    const struct nettrace_field *members; /* an object's fields; for an array one, which describes its elements */
    uint32_t element_count;               /* of a fixed array */
};

/* The runtime's own events come with no name and no fields: nettrace/runtime_events.h has their layouts. */
struct nettrace_metadata {
    enum nettrace_provider provider;
    uint32_t id;
    uint32_t version;
    uint32_t index; /* counts the stream's descriptions from 0, for tables on the side; two may describe one event */
    const char *provider_name; /* clean text */
    const char *name;          /* clean text; may be empty */
    uint64_t keywords;
    uint32_t level;
    uint32_t opcode;
    uint32_t field_count;
    bool is_format_6;
    const struct nettrace_field *fields;
};

#endif
