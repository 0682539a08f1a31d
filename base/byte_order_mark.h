/* What an editor on Windows may put at the start of a text file. */
#ifndef DOTPROF_BASE_BYTE_ORDER_MARK_H
#define DOTPROF_BASE_BYTE_ORDER_MARK_H

#define UTF8_MARK "\xef\xbb\xbf"
#define UTF16_MARK "\xff\xfe" /* little-endian */

#endif
