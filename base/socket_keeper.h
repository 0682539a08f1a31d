/* Makes a listening socket's file again if it is deleted. It looks every few seconds, off the loop. */
#ifndef DOTPROF_BASE_SOCKET_KEEPER_H
#define DOTPROF_BASE_SOCKET_KEEPER_H

#include <uv.h>

struct socket_keeper_calls {
    int (*listen_at)(const char *path);    /* on another thread; returns a descriptor or -errno */
    void (*on_new)(void *context, int fd); /* on the loop; the descriptor is borrowed */
    void *context;
};

/* NULL if out of memory. It does not keep the loop running. */
struct socket_keeper *socket_keeper_start(uv_loop_t *loop, const char *path, const struct socket_keeper_calls *calls);

/* No call of on_new follows. Accepts NULL. */
void socket_keeper_stop(struct socket_keeper *keeper);

#endif
