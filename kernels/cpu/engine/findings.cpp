// Collects findings, one for each kind and line.
#include <cstdarg>
#include <cstdio>

#include "state.h"

namespace OnCpu {

constexpr size_t MOST_FINDINGS = 40;  // of problems, and of warnings

bool IsReported(Kind kind, bool isWarning, Site site)
{
    size_t alike = 0;
    for (const Finding &found : run->findings) {
        if (found.isWarning != isWarning) continue;
        if (found.kind == kind && found.site.line == site.line && found.site.file == site.file) return true;
        ++alike;
    }
    return alike >= MOST_FINDINGS;
}

static void Add(Kind kind, bool isWarning, Site site, const char *format, va_list values)
{
    char text[1024];
    vsnprintf(text, sizeof text, format, values);
    run->findings.push_back({kind, isWarning, site, core ? core->registers.block : -1, text});
}

#define ADD_IF(condition, isWarning)                \
    if (condition) {                                \
        va_list values;                             \
        va_start(values, format);                   \
        Add(kind, isWarning, site, format, values); \
        va_end(values);                             \
    }

void Report(Kind kind, bool isWarning, Site site, const char *format, ...)
{
    ADD_IF(!IsReported(kind, isWarning, site), isWarning)
}

void Problem(Kind kind, Site site, const char *format, ...) { ADD_IF(!IsReported(kind, false, site), false) }
void Warning(Kind kind, Site site, const char *format, ...) { ADD_IF(!IsReported(kind, true, site), true) }

void Stop(Kind kind, Site site, const char *format, ...)
{
    ADD_IF(true, false)
    Leave();
}

void RequireRange(const Call &call, const char *parameter, int64_t value, int64_t least, int64_t most)
{
    if (value < least || value > most) {
        Stop(Kind::PARAMETER, call.site, "%s takes %ld to %ld %s, and gets %ld", call.name, least, most, parameter,
             value);
    }
}

void RequireType(const Call &call, Type type, Types on2201, Types on3510)
{
    if (type == Type::OTHER) Stop(Kind::LACKING, call.site, "the CPU runner lacks %s for this type", call.name);
    if (!((run->arch == 2201 ? on2201 : on3510) >> int(type) & 1)) {
        Problem(Kind::PARAMETER, call.site, "%s cannot take %s on architecture %ld", call.name, NameOf(type),
                run->arch);
    }
}

// As in "the DataCopy at add.cpp:31".
std::string Describe(const Stamp &stamp)
{
    const Place &place = run->places[stamp.place];
    const char *slash = strrchr(place.site.file, '/');
    char text[400];
    snprintf(text, sizeof text, "the %s at %s:%d", place.name, slash ? slash + 1 : place.site.file, place.site.line);
    return text;
}

}  // namespace OnCpu
