/* Spells an export's own names from its prefix. */
#ifndef QCS_HARNESS_H
#define QCS_HARNESS_H

#define QCS_JOIN_NOW(a, b) a##b
#define QCS_JOIN(a, b) QCS_JOIN_NOW(a, b)
#define QCS_QUOTE_NOW(text) #text
#define QCS_QUOTE(text) QCS_QUOTE_NOW(text)

#define QCS_OWN(suffix) QCS_JOIN(QCS_NAME, suffix)
#define QCS_MACRO(suffix) QCS_JOIN(QCS_UPPER, suffix)

#endif
