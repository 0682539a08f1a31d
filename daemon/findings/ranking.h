/* From what the rules have found to what is shown: one finding for one cause, the weightiest first. Pure. */
#ifndef DOTPROF_FINDINGS_RANKING_H
#define DOTPROF_FINDINGS_RANKING_H

#include "daemon/findings/finding.h"

enum { RANKING_MAX_FINDINGS = 200 };

/* For those of one process: drops each that another brings about, and adds it to that one's evidence. */
void ranking_absorb_effects(struct findings *findings);

/* Adds one, or merges it with an earlier one of the same cause. Past the limit, the lightest goes. False without
 * memory.
 */
bool ranking_add(struct findings *all, const struct finding *finding);

/* After the last addition. It ends by sorting. */
void ranking_finish(struct findings *all);
void ranking_sort(struct findings *all);

#endif
