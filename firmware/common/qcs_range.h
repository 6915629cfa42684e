/* What the two halves of the range coder share. Twin of qcs_embed/codec/rangecoder.py. */
#ifndef QCS_RANGE_H
#define QCS_RANGE_H

#include "qcs_format.h"

#define QCS_TOTAL UINT32_C(32768)
#define QCS_SMALLEST_RANGE (UINT32_C(1) << 24)

#endif
