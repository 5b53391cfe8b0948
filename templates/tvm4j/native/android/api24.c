// Functions that libc++ calls and Android only has from API 26. Android has no message catalogues,
// and its locales all read numbers alike.
#include <locale.h>
#include <nl_types.h>
#include <stdlib.h>

nl_catd catopen(const char* name, int flags) { return (nl_catd)-1; }

char* catgets(nl_catd catalogue, int set, int id, const char* fallback) { return (char*)fallback; }

int catclose(nl_catd catalogue) { return -1; }

double strtod_l(const char* text, char** end, locale_t locale) { return strtod(text, end); }

float strtof_l(const char* text, char** end, locale_t locale) { return strtof(text, end); }
