/* What CMSIS-DSP needs of CMSIS-Core, which its source package lacks, with the DSP instructions on. */
#include <arm_acle.h>
#include <stdint.h>

#define __STATIC_INLINE static inline
#define __STATIC_FORCEINLINE static inline __attribute__((always_inline))
#define __ALIGNED(bytes) __attribute__((aligned(bytes)))
#define __ASM __asm__
#define __CLZ __builtin_clz

#ifdef __ARM_FEATURE_DSP
#define __SSAT __ssat
#define __QADD16 __qadd16
#define __SMLALD __smlald
#else
__STATIC_FORCEINLINE int32_t __SSAT(int32_t value, uint32_t bits)
{
    const int32_t most = (1 << (bits - 1)) - 1;
    return value > most ? most : value < -most - 1 ? -most - 1 : value;
}
#endif
