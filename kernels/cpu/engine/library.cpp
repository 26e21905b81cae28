// The vendor's library calls: the UB that they take as scratch, and those that work lane by lane.
#include <cmath>

#include "state.h"

namespace OnCpu {

// Unclaimed UB may hold the bytes that Select keeps for itself. They are left out, with the smaller side.
View ScratchOf(const Call &call, const View *given)
{
    if (given) return *given;
    if (!core->registers.pipe) Stop(Kind::PARAMETER, call.site, "%s needs a temp buffer or a TPipe", call.name);
    View rest = Unclaimed();
    constexpr uint32_t before = RESERVED_UB, after = RESERVED_UB + RESERVED_UB_USED;
    if (run->arch != 2201 || rest.begin >= after || rest.end <= after) return rest;
    if (rest.begin + rest.end < before + after) {
        rest.end = before;
    } else {
        rest.address = rest.begin = after;
    }
    rest.bytes = rest.end - rest.begin;
    return rest;
}

int64_t UseScratch(const Call &call, const View *given, int arrays, int64_t bytes)
{
    if (run->arch != 2201 || !arrays || bytes <= 0) return 1;
    const View scratch = ScratchOf(call, given);
    const int64_t room = scratch.bytes / arrays / BLOCK * BLOCK;
    if (room < std::min(bytes, REPEAT)) {
        Report(Kind::OVERFLOW_, room > 0, call.site, "%s needs %ld bytes of %s as scratch, and has %u", call.name,
               arrays * REPEAT, given ? "its temp buffer" : "unclaimed UB", scratch.bytes);
    }
    if (!room) return 1;
    RequireAligned(scratch);
    for (int array = 0; array < arrays; ++array) Spoils(scratch, array * room, std::min(room, bytes));
    return (bytes + room - 1) / room;
}

namespace {

enum Traits {
    WIDENS = 1,    // it works on half as float, in one more array
    IN_PLACE = 2,  // the target may be the source
};

constexpr const char *PART_KINDS[] = {"vmuls", "vmul", "vexp", "vdiv", "vconv"};

// Results are exact, where the device's polynomials are a few units off. The rest is as on 2201.
struct Recipe {
    const char *name;
    float (*lane)(float a, float b);
    int arrays, traits;
    int parts[std::size(PART_KINDS)];  // how many instructions are like each kind
};

float Logistic(float a) { return 1 / (1 + expf(-a)); }

#define LANE(result) [](float a, float b) -> float { return result; }
constexpr Recipe RECIPES[] = {
    {"Sin", LANE(sinf(a)), 3, WIDENS, {14, 11, 0, 0, 3}},
    {"Cos", LANE(cosf(a)), 3, WIDENS, {20, 12, 0, 0, 3}},
    {"Tan", LANE(tanf(a)), 4, WIDENS, {15, 16, 0, 1, 1}},
    {"Asin", LANE(asinf(a)), 2, WIDENS, {21, 14, 1, 1, 2}},
    {"Acos", LANE(acosf(a)), 2, WIDENS, {23, 14, 1, 1, 2}},
    {"Atan", LANE(atanf(a)), 5, WIDENS, {45, 30, 0, 5, 0}},
    {"Sinh", LANE(sinhf(a)), 1, WIDENS, {3, 1, 2, 0, 0}},
    {"Cosh", LANE(coshf(a)), 2, WIDENS, {2, 1, 1, 1, 0}},
    {"Tanh", LANE(tanhf(a)), 1, WIDENS | IN_PLACE, {5, 0, 1, 1, 0}},
    {"Asinh", LANE(asinhf(a)), 2, WIDENS, {5, 3, 2, 1, 0}},
    {"Acosh", LANE(acoshf(a)), 1, 0, {1, 3, 2, 1, 0}},
    {"Atanh", LANE(atanhf(a)), 1, WIDENS, {4, 0, 1, 1, 0}},
    {"Erf", LANE(erff(a)), 3, WIDENS, {13, 10, 0, 1, 0}},
    {"Erfc", LANE(erfcf(a)), 7, WIDENS, {22, 15, 1, 2, 0}},
    {"Log2", LANE(log2f(a)), 0, WIDENS | IN_PLACE, {1, 0, 1, 0, 0}},
    {"Log10", LANE(log10f(a)), 0, IN_PLACE, {1, 0, 1, 0, 0}},
    {"Floor", LANE(floorf(a)), 0, WIDENS | IN_PLACE, {0, 0, 0, 0, 1}},
    {"Ceil", LANE(ceilf(a)), 0, WIDENS | IN_PLACE, {0, 0, 0, 0, 1}},
    {"Round", LANE(rintf(a)), 0, WIDENS | IN_PLACE, {0, 0, 0, 0, 1}},
    {"Trunc", LANE(truncf(a)), 0, WIDENS | IN_PLACE, {0, 0, 0, 0, 1}},
    {"Frac", LANE(a - truncf(a)), 0, WIDENS, {0, 1, 0, 0, 1}},
    {"Fmod", LANE(a - truncf(a / b) * b), 0, WIDENS, {0, 2, 0, 1, 1}},
    {"Sign", LANE((a > 0) - (a < 0)), 3, 0, {3, 5, 0, 0, 0}},
    {"ClampMax", LANE(a > b ? b : a), 0, IN_PLACE, {1, 0, 0, 0, 0}},
    {"ClampMin", LANE(a < b ? b : a), 0, IN_PLACE, {1, 0, 0, 0, 0}},
    {"Sigmoid", LANE(Logistic(a)), 1, IN_PLACE, {3, 0, 1, 1, 0}},
    {"Silu", LANE(a * Logistic(a)), 0, 0, {2, 0, 1, 1, 0}},
    {"Swish", LANE(a * Logistic(a * b)), 0, 0, {2, 0, 1, 1, 0}},
    {"Gelu", LANE(a * Logistic(1.5957691f * (a + 0.044715f * a * a * a))), 2, IN_PLACE, {6, 4, 2, 1, 0}},
    {"FasterGelu", LANE(a * Logistic(1.702f * a)), 2, IN_PLACE, {4, 2, 2, 1, 0}},
};
#undef LANE

struct Application {
    const Recipe &recipe;
    bool hasTwoSources;
    float scalar;
};

void RecipeLoop(const void *function, void *const *arrays, int64_t count)
{
    const auto &[recipe, hasTwoSources, scalar] = *static_cast<const Application *>(function);
    float *const *lanes = reinterpret_cast<float *const *>(arrays);
    for (int64_t i = 0; i < count; ++i) lanes[0][i] = recipe.lane(lanes[1][i], hasTwoSources ? lanes[2][i] : scalar);
}

}  // namespace

void MapRecipe(const char *name, Site site, const Operand *operands, int count, float scalar, const View *temp,
               int64_t elements)
{
    const Recipe &recipe =
        *std::find_if(std::begin(RECIPES), std::end(RECIPES), [&](const Recipe &it) { return !strcmp(it.name, name); });
    const Type type = operands[0].type;
    const int first = std::find_if(recipe.parts, std::end(recipe.parts), [](int n) { return n; }) - recipe.parts;
    const Call call{name, PART_KINDS[first], site};
    if (type != Type::HALF && type != Type::FLOAT) {
        RequireType(call, type, SetOf<Type::HALF, Type::FLOAT>, ~0u);
        Stop(Kind::LACKING, site, "the CPU runner lacks %s of %s", name, NameOf(type));
    }
    if (run->arch == 2201 && !(recipe.traits & IN_PLACE) && operands[0].view.address == operands[1].view.address) {
        Warning(Kind::PARAMETER, site, "%s is not meant to work in place, and may give other results than here", name);
    }
    const Application application{recipe, count == 3, scalar};
    Barrier(VECTOR);
    MapLanes(call, {Lanes::COUNT, uint64_t(elements), 0, 0}, operands, count, RecipeLoop, &application);
    if (elements <= 0) return;
    const bool widens = type == Type::HALF && recipe.traits & WIDENS;
    const int width = widens ? 4 : BitsOf(type) / 8;
    const int64_t rounds = UseScratch(call, temp, recipe.arrays + widens, elements * width);
    for (int kind = 0; kind < int(std::size(PART_KINDS)); ++kind) {
        const int times = recipe.parts[kind] - (kind == first) + 2 * (widens && !strcmp(PART_KINDS[kind], "vconv"));
        if (times) Cost({name, PART_KINDS[kind], site}, (elements + rounds - 1) / rounds, width, times * rounds);
    }
    Barrier(VECTOR);
}

}  // namespace OnCpu
