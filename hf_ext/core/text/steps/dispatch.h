/* Setting up and running steps of any kind. This calls the kinds, which call only rewrite.h. */
#ifndef HF_EXT_DISPATCH_H
#define HF_EXT_DISPATCH_H

#include "text/steps/step.h"

bool step_init(Step *step);
void step_free(Step *step);
/* Runs steps in turn on `rewrite->source`, which becomes the result. The two drafts alternate. */
bool run_steps(const Step *steps, size_t count, Draft drafts[2], Rewrite *rewrite);

#endif
