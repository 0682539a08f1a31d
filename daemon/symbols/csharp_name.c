/* The runtime spells a type `Namespace.Outer`1+Inner[Argument][]`, with `\` before a special character that is meant
 * literally. The compiler names what it generates `<Parent>Ksuffix`, where the letter K gives the kind.
 * Visual Basic's compiler has prefixes instead, and gives a lambda's method only by its number in the class. */
#include "daemon/symbols/csharp_name.h"

#include "base/macros.h"

#include <ctype.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum {
    MAX_NESTING = 8,   /* of type arguments and of generated names: bounds the stack and the time */
    METHOD_ROOM = 256, /* what a long type must leave for its method's name */
};

#define ELLIPSIS "..."

struct span {
    const char *at;
    const char *end;
};

struct writer {
    char *out;
    size_t length;
    bool is_cut;
    int argument_levels;        /* deeper type arguments are elided */
    struct span closure_method; /* the number of the method whose Visual Basic closure was named last */
};

enum generated_kind {
    NOT_GENERATED = 0,
    LAMBDA = 'b',
    CLOSURE = 'c',
    STATE_MACHINE = 'd',
    ANONYMOUS_TYPE = 'f',
    LOCAL_FUNCTION = 'g',
    FINALLY_BLOCK = 'm',
    FILE_LOCAL_TYPE = 'F',
    TOP_LEVEL_MAIN = '$',
    BASIC_LAMBDA = 256,
    BASIC_ANONYMOUS_TYPE,
};

struct generated {
    enum generated_kind kind;
    struct span parent;
    struct span suffix;
};

static struct span span_of(const char *text) {
    return (struct span){text, text + strlen(text)};
}

static bool span_is_empty(struct span span) {
    return span.at >= span.end;
}

static bool span_equals(struct span span, const char *text) {
    size_t length = strlen(text);
    return (size_t)(span.end - span.at) == length && memcmp(span.at, text, length) == 0;
}

/* The first of `marks` outside any brackets, or the end. */
static const char *span_find(struct span span, const char *marks) {
    size_t depth = 0;
    for (const char *at = span.at; at < span.end; at++) {
        if (depth == 0 && strchr(marks, *at) != NULL)
            return at;
        if (*at == '\\' && at + 1 < span.end)
            at++;
        else if (*at == '[' || *at == '<')
            depth++;
        else if ((*at == ']' || *at == '>') && depth > 0)
            depth--;
    }
    return span.end;
}

/* Takes what precedes the first of `marks`, and leaves what follows it. */
static struct span span_split(struct span *span, const char *marks) {
    struct span head = {span->at, span_find(*span, marks)};
    span->at = head.end < span->end ? head.end + 1 : span->end;
    return head;
}

static struct span span_last_part(struct span span, const char *marks) {
    struct span part = span;
    while (!span_is_empty(span))
        part = span_split(&span, marks);
    return part;
}

static void put_char(struct writer *writer, char letter) {
    if (writer->length < CSHARP_NAME_MAX - sizeof ELLIPSIS)
        writer->out[writer->length++] = letter;
    else
        writer->is_cut = true;
}

static void put_span(struct writer *writer, struct span span) {
    for (const char *at = span.at; at < span.end; at++) {
        if (*at == '\\' && at + 1 < span.end && strchr(",+&*[]\\", at[1]) != NULL)
            at++;
        put_char(writer, *at);
    }
}

static void put_text(struct writer *writer, const char *text) {
    put_span(writer, span_of(text));
}

static void put_dot(struct writer *writer, size_t name_start) {
    if (writer->length > name_start)
        put_char(writer, '.');
}

static size_t finish(struct writer *writer) {
    if (writer->is_cut) {
        while (writer->length > 0 && ((unsigned char)writer->out[writer->length - 1] & 0xc0) == 0x80)
            writer->length--;
        writer->length -= writer->length > 0;
        memcpy(writer->out + writer->length, ELLIPSIS, strlen(ELLIPSIS));
        writer->length += strlen(ELLIPSIS);
    }
    writer->out[writer->length] = '\0';
    return writer->length;
}

static bool span_take_prefix(struct span *span, const char *prefix) {
    size_t length = strlen(prefix);
    bool has_it = span->end - span->at >= (ptrdiff_t)length && memcmp(span->at, prefix, length) == 0;
    span->at += has_it ? length : 0;
    return has_it;
}

/* "VB$StateMachine_2_Name", "_Closure$__4-0", "_Lambda$__4-0", "_Lambda$__0" and "VB$AnonymousType_0". */
static struct generated parse_basic(struct span name) {
    struct span rest = name;
    if (span_take_prefix(&rest, "VB$StateMachine_")) {
        span_split(&rest, "_");
        return (struct generated){STATE_MACHINE, rest, rest};
    }
    if (span_take_prefix(&rest, "VB$"))
        return (struct generated){BASIC_ANONYMOUS_TYPE, rest, rest};
    bool is_closure = span_take_prefix(&rest, "_Closure$__");
    if (!is_closure && !span_take_prefix(&rest, "_Lambda$__"))
        return (struct generated){NOT_GENERATED, name, name};
    struct span method = span_find(rest, "-") < rest.end ? span_split(&rest, "-") : (struct span){rest.at, rest.at};
    return (struct generated){is_closure ? CLOSURE : BASIC_LAMBDA, method, rest};
}

static struct generated parse_generated(struct span name) {
    struct generated generated = {NOT_GENERATED, name, name};
    if (span_is_empty(name) || *name.at != '<')
        return parse_basic(name);
    struct span rest = {name.at + 1, name.end};
    generated.parent = span_split(&rest, ">");
    if (span_is_empty(rest))
        return generated;
    generated.kind = (enum generated_kind)(unsigned char)*rest.at;
    const char *separator = memmem(rest.at, (size_t)(rest.end - rest.at), "__", 2);
    generated.suffix = (struct span){separator != NULL ? separator + 2 : rest.end, rest.end};
    return generated;
}

/* An explicit implementation begins with its interface's full name, in a type's name with '-' for '.'. */
static void put_plain_member(struct writer *writer, struct span name) {
    bool is_constructor = !span_is_empty(name) && *name.at == '.';
    put_span(writer, is_constructor ? name : span_last_part(name, ".-"));
}

/* Without the method's number, the first lambdas of all a class's methods would be one. */
static void put_basic_lambda(struct writer *writer, const struct generated *lambda) {
    struct span method = span_is_empty(lambda->parent) ? writer->closure_method : lambda->parent;
    if (!span_is_empty(method)) {
        put_text(writer, "method#");
        put_span(writer, method);
        put_char(writer, '.');
    }
    put_text(writer, "lambda#");
    put_span(writer, lambda->suffix);
}

static void put_member(struct writer *writer, struct span name, int depth) {
    struct generated generated = parse_generated(name);
    switch (depth < MAX_NESTING ? generated.kind : NOT_GENERATED) {
    case TOP_LEVEL_MAIN:
        put_member(writer, generated.parent, depth + 1);
        break;
    case LAMBDA:
        put_member(writer, generated.parent, depth + 1);
        put_text(writer, ".lambda#");
        put_span(writer, span_last_part(generated.suffix, "_"));
        break;
    case BASIC_LAMBDA:
        put_basic_lambda(writer, &generated);
        break;
    case LOCAL_FUNCTION:
        put_member(writer, generated.parent, depth + 1);
        put_char(writer, '.');
        put_span(writer, span_split(&generated.suffix, "|"));
        break;
    case FINALLY_BLOCK:
        put_text(writer, "finally");
        break;
    default:
        put_plain_member(writer, name);
    }
}

/* A type's parts. */
struct type_name {
    struct span path;      /* Namespace.Outer`1+Inner */
    struct span arguments; /* A,B */
    struct span modifiers; /* [][,]*& */
};

static struct type_name parse_type(struct span text) {
    const char *path_end = span_find(text, "[*&");
    struct type_name type = {{text.at, path_end}, {path_end, path_end}, {path_end, text.end}};
    if (text.end - path_end > 1 && *path_end == '[' && strchr("],*", path_end[1]) == NULL) {
        type.modifiers.at++;
        type.arguments = span_split(&type.modifiers, "]");
    }
    return type;
}

/* Takes the "`2" off a name and returns the number. */
static size_t take_arity(struct span *name) {
    const char *mark = span_find(*name, "`");
    size_t arity = 0;
    for (const char *digit = mark + (mark < name->end); digit < name->end && isdigit((unsigned char)*digit); digit++)
        arity = MIN(arity * 10 + (size_t)(*digit - '0'), CSHARP_NAME_MAX);
    name->end = mark;
    return arity;
}

/* An argument may be bracketed with its assembly: "[System.Int32, System.Private.CoreLib]". */
static struct span take_argument(struct span *arguments) {
    struct span argument = span_split(arguments, ",");
    if (span_is_empty(argument) || *argument.at != '[')
        return argument;
    argument.at++;
    return span_split(&argument, ",]");
}

enum type_use { TYPE_ALONE, TYPE_AS_ARGUMENT, TYPE_OF_METHOD };

static enum generated_kind put_type(struct writer *writer, struct span text, enum type_use use, int depth);

static void put_arguments(struct writer *writer, struct span *arguments, size_t arity, int depth) {
    if (arity == 0 || span_is_empty(*arguments))
        return;
    bool is_elided = depth >= writer->argument_levels;
    put_text(writer, is_elided ? "<" ELLIPSIS : "<");
    for (size_t i = 0; i < arity && !span_is_empty(*arguments); i++) {
        struct span argument = take_argument(arguments);
        if (is_elided)
            continue;
        put_text(writer, i > 0 ? ", " : "");
        /* Code that all reference types share has this stand-in. */
        put_type(writer, span_equals(argument, "System.__Canon") ? span_of("T") : argument, TYPE_AS_ARGUMENT,
                 depth + 1);
    }
    put_char(writer, '>');
}

static void put_type_part(struct writer *writer, struct span part, const struct generated *generated) {
    switch (generated->kind) {
    case STATE_MACHINE:
        put_member(writer, generated->parent, 0);
        break;
    case CLOSURE:
        put_text(writer, "<closure>");
        break;
    case BASIC_ANONYMOUS_TYPE: {
        struct span number = generated->suffix;
        put_span(writer, span_split(&number, "_"));
        put_span(writer, number);
        break;
    }
    case ANONYMOUS_TYPE:
    case FILE_LOCAL_TYPE:
        put_span(writer, span_is_empty(generated->suffix) ? part : generated->suffix);
        break;
    default:
        put_span(writer, part);
    }
}

/* Returns the kind of the innermost type. */
static enum generated_kind put_type(struct writer *writer, struct span text, enum type_use use, int depth) {
    struct type_name type = parse_type(text);
    struct span outermost = {type.path.at, span_find(type.path, "+")};
    type.path.at = span_last_part(outermost, ".").at;
    if (use != TYPE_AS_ARGUMENT)
        put_span(writer, (struct span){outermost.at, type.path.at});
    size_t name_start = writer->length;
    bool has_arity = memchr(type.path.at, '`', (size_t)(type.path.end - type.path.at)) != NULL;
    struct generated generated = {0};
    while (!span_is_empty(type.path)) {
        struct span part = span_split(&type.path, "+");
        size_t arity = take_arity(&part);
        generated = parse_generated(part);
        if (generated.kind == CLOSURE && depth == 0)
            writer->closure_method = generated.parent;
        if (generated.kind == CLOSURE && use == TYPE_OF_METHOD)
            continue;
        put_dot(writer, name_start);
        put_type_part(writer, part, &generated);
        /* Their arguments are a generic method's, which the runtime does not give for other methods either. */
        if (generated.kind != STATE_MACHINE && generated.kind != CLOSURE)
            put_arguments(writer, &type.arguments, arity, depth);
    }
    /* Events name an array of a nested type by the innermost name alone, which need not have an arity. */
    if (!has_arity && generated.kind == NOT_GENERATED)
        put_arguments(writer, &type.arguments, SIZE_MAX, depth);
    put_span(writer, type.modifiers);
    return generated.kind;
}

/* Elides ever more type arguments until `room` is left. */
static enum generated_kind put_type_within(struct writer *writer, const char *type, enum type_use use, size_t room) {
    for (int levels = MAX_NESTING;; levels /= 2) {
        *writer = (struct writer){.out = writer->out, .argument_levels = levels};
        enum generated_kind kind = put_type(writer, span_of(type), use, 0);
        if (levels == 0 || (!writer->is_cut && writer->length + room < CSHARP_NAME_MAX))
            return kind;
    }
}

size_t csharp_type_name(const char *type, char out[CSHARP_NAME_MAX]) {
    struct writer writer = {0};
    writer.out = out;
    put_type_within(&writer, type, TYPE_ALONE, 0);
    return finish(&writer);
}

size_t csharp_method_name(const char *type, const char *method, char out[CSHARP_NAME_MAX]) {
    struct writer writer = {0};
    writer.out = out;
    if (*type == '\0' || strcmp(type, "dynamicClass") == 0 || strcmp(type, "ILStubClass") == 0) {
        put_text(&writer, method);
        return finish(&writer);
    }
    enum generated_kind kind = put_type_within(&writer, type, TYPE_OF_METHOD, METHOD_ROOM);
    if (kind == CLOSURE && *method == '.')
        put_text(&writer, ".<closure>");
    if (kind != STATE_MACHINE || strcmp(method, "MoveNext") != 0) {
        put_dot(&writer, 0);
        put_member(&writer, span_of(method), 0);
    }
    return finish(&writer);
}
