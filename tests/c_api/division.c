/* What a 32-bit compiler's own library gives, for programs that are linked without one. */
#include <stdint.h>

uint64_t __udivdi3(uint64_t dividend, uint64_t divisor)
{
    uint64_t quotient = 0, rest = 0;
    for (int bit = 0; bit < 64; bit++, dividend <<= 1) {
        rest = rest << 1 | dividend >> 63;
        quotient = quotient << 1 | (rest >= divisor);
        rest -= rest >= divisor ? divisor : 0;
    }
    return quotient;
}

uint64_t __umoddi3(uint64_t dividend, uint64_t divisor)
{
    return dividend - __udivdi3(dividend, divisor) * divisor;
}
