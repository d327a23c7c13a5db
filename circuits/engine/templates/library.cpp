// The generated code objects, and the loop that steps them. All state lives in the caller's arrays.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <limits>

namespace {

// Draws from the caller's NumPy bit generator as `numpy.random.rand` and `randn` do.
struct Draws {
    double (*next)(void*);
    void* state;
    double* spare;
    double rand() { return next(state); }
    double randn() {
        double drawn = *spare;
        *spare = 0;
        while (drawn == 0) {
            const double x = 2 * rand() - 1, y = 2 * rand() - 1, square = x * x + y * y;
            if (square >= 1 || square == 0) continue;
            const double scale = std::sqrt(-2 * std::log(square) / square);
            *spare = scale * x;
            drawn = scale * y;
        }
        return drawn;
    }
};
namespace brian { thread_local Draws _random_generators[1]; }

template <typename T> inline int int_(T value) { return (int)value; }
// As a double, a comparison stays in the vector registers.
inline double int_(bool value) { return value ? 1.0 : 0.0; }

template <typename T> inline T _branchless_clip(T value, double low, double high) {
    const double raised = low > value ? low : value;
    return high < raised ? high : raised;
}

template <typename T> inline bool _is_nonzero(T value) { return value != 0; }
inline bool _is_nonzero(double value) {
    uint64_t bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits != 0;
}

template <int count> inline bool _all_zero(const double* values) {
    uint64_t any = 0;
    for (int k = 0; k < count; k++) {
        uint64_t bits;
        std::memcpy(&bits, values + k, sizeof bits);
        any |= bits;
    }
    return any == 0;
}

{% for function in functions %}
namespace runner{{loop.index0}} {
using namespace std;
{{function.body}}
}
{% endfor %}

struct Transfer { char* array; char* table; const int64_t* rows; size_t bytes; };

}

extern "C" void advance(void** arrays, const int64_t* periods, int64_t ticks,
                        const Transfer* transfers, int64_t feeds, int64_t taps,
                        double (*next)(void*), void* state, double* spare)
{
    brian::_random_generators[0] = {next, state, spare};
    int64_t& timestep = *(int64_t*)arrays[{{slot['tick.timestep']}}];
    double& t = *(double*)arrays[{{slot['tick.t']}}];
    const double dt = *(double*)arrays[{{slot['tick.dt']}}];
    for (int64_t tick = 0; tick < ticks; tick++) {
        const auto due = [tick](int64_t period) { return period == 1 || (period && (tick + 1) % period == 0); };
        for (const Transfer* feed = transfers; feed < transfers + feeds; feed++)
            std::memcpy(feed->array, feed->table + feed->rows[tick] * feed->bytes, feed->bytes);
        {% for function in functions %}
        if (due(periods[{{loop.index0}}])) runner{{loop.index0}}::run(
            {%- for type, name in function.arguments %}({{type}}*)arrays[{{slot[name]}}]{{", " if not loop.last}}{% endfor -%}
        );
        {%- endfor %}
        for (const Transfer* tap = transfers + feeds; tap < transfers + feeds + taps; tap++)
            std::memcpy(tap->table + tick * tap->bytes, tap->array, tap->bytes);
        t = ++timestep * dt;
    }
}
