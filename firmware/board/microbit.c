/* BBC micro:bit v1: an nRF51822 at 16 MHz. The UART goes to the USB port. Channels are the rings 0, 1 and 2. */
#include "cortex_m.h"
#include "qcs_serial.h"

#define CLOCK_HFCLKSTART REGISTER(0x40000000)
#define CLOCK_HFCLKSTARTED REGISTER(0x40000100)

#define UART_STARTRX REGISTER(0x40002000)
#define UART_STARTTX REGISTER(0x40002008)
#define UART_RXDRDY REGISTER(0x40002108)
#define UART_TXDRDY REGISTER(0x4000211C)
#define UART_INTENSET REGISTER(0x40002304)
#define UART_ENABLE REGISTER(0x40002500)
#define UART_PSELTXD REGISTER(0x4000250C)
#define UART_PSELRXD REGISTER(0x40002514)
#define UART_RXD REGISTER(0x40002518)
#define UART_TXD REGISTER(0x4000251C)
#define UART_BAUDRATE REGISTER(0x40002524)

#define ADC_START REGISTER(0x40007000)
#define ADC_END REGISTER(0x40007100)
#define ADC_ENABLE REGISTER(0x40007500)
#define ADC_CONFIG REGISTER(0x40007504)
#define ADC_RESULT REGISTER(0x40007508)

#define TIMER_START REGISTER(0x40008000)
#define TIMER_COMPARE0 REGISTER(0x40008140)
#define TIMER_SHORTS REGISTER(0x40008200)
#define TIMER_INTENSET REGISTER(0x40008304)
#define TIMER_BITMODE REGISTER(0x40008508)
#define TIMER_PRESCALER REGISTER(0x40008510)
#define TIMER_CC0 REGISTER(0x40008540)

#define GPIO_OUTSET REGISTER(0x50000508)
#define GPIO_PIN_CNF(pin) REGISTER(0x50000700 + 4 * (pin))

#if QCS_SERIAL_BAUD != 115200
#error "Take UART_BAUDRATE for this speed from the nRF51 manual"
#endif

enum { TX_PIN = 24, RX_PIN = 25, UART_IRQ = 2, TIMER_IRQ = 8 };

void board_init(void)
{
    CLOCK_HFCLKSTART = 1; /* the crystal: the RC oscillator is too coarse for a UART */
    while (!CLOCK_HFCLKSTARTED) {
    }
    GPIO_OUTSET = BIT(TX_PIN);
    GPIO_PIN_CNF(TX_PIN) = 3;      /* output */
    GPIO_PIN_CNF(RX_PIN) = 3 << 2; /* input, pulled up */
    UART_PSELTXD = TX_PIN;
    UART_PSELRXD = RX_PIN;
    UART_BAUDRATE = 0x01D7E000;
    UART_ENABLE = 4;
    UART_INTENSET = BIT(2); /* RXDRDY */
    UART_STARTTX = 1;
    UART_STARTRX = 1;
    enable_interrupt(UART_IRQ);
}

void board_put(uint8_t byte)
{
    UART_TXDRDY = 0;
    UART_TXD = byte;
    while (!UART_TXDRDY) {
    }
}

void board_start_sampling(unsigned channels, uint32_t cycles)
{
    (void)channels; /* the ADC takes over a pin when it is selected */
    ADC_ENABLE = 1;
    TIMER_BITMODE = 3; /* 32 bits */
    TIMER_PRESCALER = 0;
    TIMER_CC0 = cycles;
    TIMER_SHORTS = BIT(0);    /* COMPARE0 clears the count */
    TIMER_INTENSET = BIT(16); /* COMPARE0 */
    TIMER_START = 1;
    enable_interrupt(TIMER_IRQ);
}

uint16_t board_read(unsigned channel)
{
    /* 10 bits, a third of the input against a third of the supply. Rings 0, 1 and 2 are AIN4, AIN3 and AIN2. */
    ADC_CONFIG = 2 | 2 << 2 | 3 << 5 | BIT(8 + 4 - channel);
    ADC_END = 0;
    ADC_START = 1;
    await_flag(&ADC_END, 1, 400); /* it takes about 1,100 cycles, and a poll at least 6 */
    return (uint16_t)ADC_RESULT;
}

static void on_uart(void)
{
    while (UART_RXDRDY) {
        UART_RXDRDY = 0; /* first, since reading RXD raises it again for the next byte */
        app_receive((uint8_t)UART_RXD);
    }
}

static void on_timer(void)
{
    TIMER_COMPARE0 = 0;
    (void)TIMER_COMPARE0; /* the write must land before the return, or the interrupt comes twice */
    app_tick();
}

void boot(void)
{
    start();
}

VECTOR_TABLE = {CORE_VECTORS, [IRQ + UART_IRQ] = {on_uart}, [IRQ + TIMER_IRQ] = {on_timer}};
