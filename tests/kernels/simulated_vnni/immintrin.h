/* Stands in for the compiler's header: SIMDe's portable C takes the place of every instruction. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define target(features)

#ifndef _mm512_srav_epi32 /* missing from SIMDe 0.7 */
#define _mm512_srav_epi32(values, shifts) (__m512i)((vector32)(values) >> (vector32)(shifts))
typedef int vector32 __attribute__((vector_size(64)));
#endif

#ifndef _mm512_mask_storeu_epi16 /* likewise */
static inline void _mm512_mask_storeu_epi16(int16_t *y, uint32_t mask, __m512i cells)
{
    for (int n = 0; n < 32; n++)
        if (mask >> n & 1)
            __builtin_memcpy(y + n, (const char *)&cells + 2 * n, 2);
}
#endif
