/* Any STM32F405 board, on the 16 MHz reset clock. USART1 sends on PA9 and receives on PA10. Channels are PA0 to PA7. */
#include "cortex_m.h"
#include "qcs_serial.h"

#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB2ENR REGISTER(0x40023844)

#define GPIOA_MODER REGISTER(0x40020000)
#define GPIOA_PUPDR REGISTER(0x4002000C)
#define GPIOA_AFRH REGISTER(0x40020024)

#define USART_SR REGISTER(0x40011000)
#define USART_DR REGISTER(0x40011004)
#define USART_BRR REGISTER(0x40011008)
#define USART_CR1 REGISTER(0x4001100C)

#define ADC_SR REGISTER(0x40012000)
#define ADC_CR2 REGISTER(0x40012008)
#define ADC_SMPR2 REGISTER(0x40012010)
#define ADC_SQR3 REGISTER(0x40012034)
#define ADC_DR REGISTER(0x4001204C)

#define SYSTICK_CSR REGISTER(0xE000E010)
#define SYSTICK_RVR REGISTER(0xE000E014)
#define SYSTICK_CVR REGISTER(0xE000E018)
#define SCB_VTOR REGISTER(0xE000ED08)
#define SCB_CPACR REGISTER(0xE000ED88)

enum { CLOCK_HZ = 16000000, USART_IRQ = 37 };
enum { GPIOAEN = BIT(0), USART1EN = BIT(4), ADC1EN = BIT(8) };
enum { ORE = BIT(3), RXNE = BIT(5), TXE = BIT(7), RE = BIT(2), TE = BIT(3), RXNEIE = BIT(5), UE = BIT(13) };
enum { EOC = BIT(1), ADON = BIT(0), SWSTART = BIT(30) };

static void enable_clock(volatile uint32_t *gates, uint32_t gate)
{
    *gates |= gate;
    (void)*gates; /* the peripheral ignores writes for two more cycles */
}

void board_init(void)
{
    enable_clock(&RCC_AHB1ENR, GPIOAEN);
    enable_clock(&RCC_APB2ENR, USART1EN);
    GPIOA_AFRH |= 0x770;              /* PA9 and PA10: function 7 */
    GPIOA_PUPDR |= 1 << 20;           /* PA10: pulled up */
    GPIOA_MODER |= 2 << 18 | 2 << 20; /* PA9 and PA10: alternate function */
    USART_BRR = (CLOCK_HZ + QCS_SERIAL_BAUD / 2) / QCS_SERIAL_BAUD;
    USART_CR1 = UE | TE | RE | RXNEIE;
    enable_interrupt(USART_IRQ);
}

void board_put(uint8_t byte)
{
    while (!(USART_SR & TXE)) {
    }
    USART_DR = byte;
}

void board_start_sampling(unsigned channels, uint32_t cycles)
{
    enable_clock(&RCC_APB2ENR, ADC1EN);
    GPIOA_MODER |= BIT(2 * channels) - 1; /* analog */
    ADC_SMPR2 = 044444444;                /* an octal digit a channel: sample for 84 cycles of 8 MHz */
    ADC_CR2 = ADON;                       /* it settles long before the first tick */
    SYSTICK_RVR = cycles - 1;
    SYSTICK_CVR = 0;
    SYSTICK_CSR = 7; /* on, with its interrupt, from the CPU's clock */
}

uint16_t board_read(unsigned channel)
{
    ADC_SQR3 = channel;
    ADC_CR2 = ADON | SWSTART;
    await_flag(&ADC_SR, EOC, 100); /* it takes about 200 cycles, and a poll at least 4 */
    return (uint16_t)ADC_DR;
}

static void on_usart(void)
{
    if (USART_SR & (RXNE | ORE))
        app_receive((uint8_t)USART_DR);
}

void boot(void)
{
    SCB_VTOR = 0x08000000;  /* the boot loader may have left its own table there */
    SCB_CPACR |= 0xF << 20; /* there are no floats here, but the compiler may copy through their registers */
    __asm__ volatile("dsb\n\tisb" ::: "memory");
    start();
}

VECTOR_TABLE = {CORE_VECTORS, [SYSTICK] = {app_tick}, [IRQ + USART_IRQ] = {on_usart}};
