/* Finds a source file, as it was compiled, in the user's folders. */
#ifndef DOTPROF_FORMAT_SOURCE_FILE_H
#define DOTPROF_FORMAT_SOURCE_FILE_H

#include "base/buffer.h"
#include "base/source_lines.h"
#include "base/text_list.h"

enum source_search { SOURCE_MISSING, SOURCE_DIFFERENT, SOURCE_FOUND };

/* Tries ever shorter ends of the file's path in each folder, and never leaves the folders. A file fits if it has the
 * checksum, or would have with other line ends or byte order mark. On SOURCE_FOUND, `text` is its UTF-8, with line
 * feeds between the lines. The caller frees it in any case. It blocks. */
enum source_search source_file_find(const struct source_file *file, const struct text_list *folders,
                                    struct buffer *text);

#endif
