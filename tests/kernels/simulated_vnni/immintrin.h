/* Stands in for the compiler's header: SIMDe's portable C takes the place of every instruction. */
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define target(features)

#ifndef _mm512_srav_epi32 /* missing from SIMDe 0.7 */
#define _mm512_srav_epi32(values, shifts) (__m512i)((vector32)(values) >> (vector32)(shifts))
typedef int vector32 __attribute__((vector_size(64)));
#endif
