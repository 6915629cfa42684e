/* Stands in for the compiler's header: a CPU and an operating system that have every feature. */
#define bit_OSXSAVE 1
#define bit_AVX2 1
#define bit_AVX512F 1
#define bit_AVX512BW 1
#define bit_AVX512VNNI 1
#define __get_cpuid(leaf, a, b, c, d) (*(a) = *(b) = *(c) = *(d) = 1)
#define __get_cpuid_count(leaf, count, a, b, c, d) 1
#define _xgetbv(index) 0xFF
