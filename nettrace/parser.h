/* The incremental parser of nettrace formats 4 to 6. It does no I/O and allocates nothing per event. */
#ifndef DOTPROF_NETTRACE_PARSER_H
#define DOTPROF_NETTRACE_PARSER_H

#include "nettrace/v6_sink.h"

/* A stream that passes a limit is refused with -EMSGSIZE. A limit of 0 stands for its default. */
struct nettrace_limits {
    size_t block_bytes;    /* one block; 16 MiB */
    size_t metadata_bytes; /* all descriptions of events, and apart from them the threads of format 6; 16 MiB */
    size_t stack_bytes;    /* the stacks between two sequence points, and likewise the labels; 256 MiB */
};

struct nettrace_totals {
    uint64_t bytes;
    uint64_t events;
    uint64_t events_lost;
    size_t memory_bytes; /* held now */
    bool ended;          /* the end mark has been read */
};

struct nettrace_parser;

/* Copies both arguments; limits may be NULL. Returns NULL without memory. */
struct nettrace_parser *nettrace_parser_new(const struct nettrace_sink *sink, const struct nettrace_limits *limits);
void nettrace_parser_free(struct nettrace_parser *parser);

/* A stream of format 6 can hold many processes, so it goes to a sink of its own, and is refused without one. Call this
 * before the first byte. It copies the sink. */
void nettrace_parser_accept_6(struct nettrace_parser *parser, const struct nettrace_sink_6 *sink);

/*
 * Takes all the bytes, cut anywhere, and reports the events of each block once that block is whole. Whatever follows
 * the end mark is ignored. Callbacks must not feed or free the parser. A failure is final:
 *   -ENOEXEC   not a nettrace stream      -ENOTSUP   .netperf, or a format that is too new
 *   -EPROTO    damaged, with the offset   -EMSGSIZE  past a limit           -ENOMEM
 */
int nettrace_parser_feed(struct nettrace_parser *parser, const uint8_t *bytes, size_t size, struct error *err);

/*
 * Call at the end of the input. Returns 0 for a whole stream; -ENODATA for one that was cut short after its header,
 * whose whole blocks were good; -ENOEXEC for an input that is empty or ends within the header; or the earlier failure.
 */
int nettrace_parser_finish(struct nettrace_parser *parser, struct error *err);

struct nettrace_totals nettrace_parser_totals(const struct nettrace_parser *parser);

#endif
