#include "daemon/profile/sites.h"

#include "base/framework.h"
#include "base/macros.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum role {
    ROLE_FOREIGN,
    ROLE_TYPE,
    ROLE_OWN,
    ROLE_OWN_RELAY, /* named as a middleware's method is */
    ROLE_PIPELINE,  /* ASP.NET Core, on a request's way to its handler */
    ROLE_GENERATED, /* a compiled expression, which is how ASP.NET Core calls handlers, but has other uses too */
};

bool profile_frame_is_type(const struct profile *profile, uint32_t frame) {
    const char *name = profile_frame_name(profile, frame);
    return text_starts_with(name, "new ") || text_starts_with(name, "throw ");
}

static bool is_framework(const char *name) {
    return framework_has_frame(name) || text_starts_with(name, "NuGet.");
}

static bool is_native_library(const char *module) {
    const char *ending = strstr(module, ".so");
    return ending != NULL && (ending[3] == '\0' || ending[3] == '.');
}

static bool has_prefix(const char *name, const char *prefix) {
    size_t length = strcspn(prefix, "*");
    /* The end of the name counts as one of these. */
    return strncasecmp(name, prefix, length) == 0 && (prefix[length] == '*' || strchr(".< ", name[length]) != NULL);
}

bool own_code_lists(const struct text_list *prefixes, const char *name) {
    for (size_t i = 0; i < prefixes->count; i++)
        if (has_prefix(name, prefixes->items[i]))
            return true;
    return false;
}

bool profile_frame_is_method(const struct profile *profile, uint32_t frame) {
    return profile_frame_name(profile, frame)[0] != '[' && !is_native_library(profile_frame_module(profile, frame)) &&
           !profile_frame_is_type(profile, frame);
}

bool profile_frame_is_generated(const struct profile *profile, uint32_t frame) {
    return text_starts_with(profile_frame_name(profile, frame), "lambda_method");
}

bool profile_frame_is_own(const struct profile *profile, uint32_t frame) {
    const char *name = profile_frame_name(profile, frame);
    const char *module = profile_frame_module(profile, frame);
    /* A snapshot names a nested type without its namespace, whoever's it is. Its arguments may have dots. */
    const char *dot = strpbrk(name, profile_get_type(profile) == PROFILE_HOLDERS ? ".<" : ".");
    if (!profile_frame_is_method(profile, frame) || dot == NULL || *dot != '.')
        return false;
    const struct text_list *prefixes = profile_own_code(profile);
    if (prefixes->count > 0)
        return own_code_lists(prefixes, name) || own_code_lists(prefixes, module);
    /* .NET's calls to native code have no namespace, and the stacks that a daemon sends have no assemblies. */
    bool is_interop = module[0] == '\0' && text_starts_with(name, "Interop.");
    return !is_framework(name) && !is_framework(module) && !is_interop;
}

/* A line may follow the name. */
static bool is_method(const char *name, const char *ending) {
    const char *lines = strstr(name, " (");
    size_t length = lines != NULL ? (size_t)(lines - name) : strlen(name);
    return length >= strlen(ending) && strncmp(name + length - strlen(ending), ending, strlen(ending)) == 0;
}

static bool is_pipeline(const char *name) {
    static const char *const PARTS[] = {
        "Middleware",
        ".Mvc.Infrastructure.ResourceInvoker.",
        ".Mvc.Infrastructure.ControllerActionInvoker.",
        ".Mvc.Infrastructure.ActionMethodExecutor.",
        ".Infrastructure.PageActionInvoker.",
        ".Http.RequestDelegateFactory.",
        ".Builder.UseExtensions.",
        ".HttpProtocol.ProcessRequests",
    };
    if (!text_starts_with(name, "Microsoft.AspNetCore."))
        return false;
    for (size_t i = 0; i < ARRAY_LENGTH(PARTS); i++)
        if (strstr(name, PARTS[i]) != NULL)
            return true;
    return false;
}

static enum role role_of(const struct profile *profile, uint32_t frame) {
    const char *name = profile_frame_name(profile, frame);
    if (profile_frame_is_type(profile, frame))
        return ROLE_TYPE;
    if (profile_frame_is_own(profile, frame))
        return is_method(name, ".Invoke") || is_method(name, ".InvokeAsync") || strstr(name, ".lambda#") != NULL
                   ? ROLE_OWN_RELAY
                   : ROLE_OWN;
    if (profile_frame_is_generated(profile, frame))
        return ROLE_GENERATED;
    return is_pipeline(name) ? ROLE_PIPELINE : ROLE_FOREIGN;
}

bool sites_open(struct sites *sites, const struct profile *profile) {
    *sites = (struct sites){profile, malloc(profile_frame_count(profile))};
    for (uint32_t frame = 0; sites->roles != NULL && frame < profile_frame_count(profile); frame++)
        sites->roles[frame] = role_of(profile, frame);
    return sites->roles != NULL;
}

void sites_close(struct sites *sites) {
    free(sites->roles);
    sites->roles = NULL;
}

bool sites_is_own(const struct sites *sites, uint32_t frame) {
    return sites->roles[frame] == ROLE_OWN || sites->roles[frame] == ROLE_OWN_RELAY;
}

size_t sites_innermost_method(const struct sites *sites, const struct profile_stack *stack) {
    return stack->depth > 1 && sites->roles[stack->frames[0]] == ROLE_TYPE ? 1 : 0;
}

size_t sites_find(const struct sites *sites, const struct profile_stack *stack) {
    size_t innermost = sites_innermost_method(sites, stack);
    size_t handler = innermost;
    for (size_t level = innermost; level < stack->depth; level++) {
        enum role role = sites->roles[stack->frames[level]];
        /* The JIT can inline the rest of the pipeline into a middleware. */
        bool calls_handler =
            role == ROLE_OWN_RELAY && level > 0 && sites->roles[stack->frames[level - 1]] == ROLE_GENERATED;
        if (role == ROLE_PIPELINE || calls_handler)
            return handler;
        if (role == ROLE_OWN || role == ROLE_OWN_RELAY)
            return level;
        if (role == ROLE_GENERATED)
            handler = level;
    }
    return innermost;
}
