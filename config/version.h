#ifndef DOTPROF_CONFIG_VERSION_H
#define DOTPROF_CONFIG_VERSION_H

/* debian/changelog gives the same version; a test keeps them in step. */
#define DOTPROF_VERSION "0.1.0"

#endif
