// A network's code objects, and the loop that steps them. Their arrays belong to Brian2.
#include <cfenv>
#include <cmath>
#include <csetjmp>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <algorithm>
#include <limits>
#include <vector>
{% for line in includes %}{{line}}
{% endfor %}
#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

#ifndef WITHOUT_RUNTIME
#define UNLESS_MEMORY_FAILS(work) try { work; } catch (const std::bad_alloc&) { return 1; }
[[noreturn]] static void memory_fails() { throw std::bad_alloc(); }
#else
// All that vectors need of the C++ runtime, which Zig would take minutes to build.
static thread_local std::jmp_buf* way_out;
#define UNLESS_MEMORY_FAILS(work) \
    std::jmp_buf here; \
    if (setjmp(here)) return way_out = nullptr, 1; \
    way_out = &here, work, way_out = nullptr;
[[noreturn]] static void memory_fails() { way_out ? std::longjmp(*way_out, 1) : std::abort(); }
void* operator new(size_t bytes) {
    if (void* memory = std::malloc(bytes ? bytes : 1)) return memory;
    memory_fails();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
#ifdef _WIN32
// Nor is there start-up code, which would tell Windows where the `thread_local` variables are.
extern "C" {
uint32_t _tls_index;
__attribute__((section(".tls"))) char _tls_start = 0;
__attribute__((section(".tls$ZZZ"))) char _tls_end = 0;
struct ThreadStorage { void *start, *end, *index, *callbacks; uint32_t zeros, flags; };
extern const ThreadStorage _tls_used = {&_tls_start, &_tls_end, &_tls_index};
}
#endif
#endif

namespace {

inline uint64_t _bits_of(double value) { uint64_t bits; std::memcpy(&bits, &value, 8); return bits; }
inline double _from_bits(uint64_t bits) { double value; std::memcpy(&value, &bits, 8); return value; }

// Draws as `numpy.random.rand` and `randn` do: from a bit generator or, without one, as PCG64 would.
struct Draws {
    using Wide = unsigned __int128;
    static constexpr Wide factor = (Wide)0x2360ED051FC65DA4 << 64 | 0x4385DF649FCCF645;
    double spare;
    double (*next)(void*);
    void* generator;
    uint64_t state[2], increment[2];
    static Wide joined(const uint64_t* halves) { return (Wide)halves[1] << 64 | halves[0]; }
    static double share(Wide now) {
        const uint64_t folded = now >> 64 ^ now, turn = now >> 122;
        return (int64_t)((folded >> turn | folded << (-turn & 63)) >> 11) * 0x1p-53;
    }
    double rand() {
        if (next) return next(generator);
        const Wide now = joined(state) * factor + joined(increment);
        state[0] = now, state[1] = now >> 64;
        return share(now);
    }
    void fill_rand(double* __restrict to, size_t count) {
        if (!next && count >= 8) {  // three streams that take turns do not wait for each other
            const Wide one = joined(increment), leap = one * (factor * factor + factor + 1);
            Wide a = joined(state) * factor + one, b = a * factor + one, c = b * factor + one;
            while (to[0] = share(a), to[1] = share(b), to[2] = share(c), to += 3, (count -= 3) >= 3) {
                constexpr Wide cubed = factor * factor * factor;
                a = a * cubed + leap, b = b * cubed + leap, c = c * cubed + leap;
            }
            state[0] = c, state[1] = c >> 64;
        }
        while (count--) *to++ = rand();
    }
    double randn() {
        double drawn = spare;
        spare = 0;
        while (drawn == 0) {
            const double x = 2 * rand() - 1, y = 2 * rand() - 1, square = x * x + y * y;
            if (square >= 1 || square == 0) continue;
            const double scale = std::sqrt(-2 * std::log(square) / square);
            spare = scale * x;
            drawn = scale * y;
        }
        return drawn;
    }
    // The same, a stage at a time. No round takes more uniform numbers than single draws would.
    __attribute__((noinline)) void fill_randn(double* __restrict to, size_t count) {
        if (count && spare != 0) *to++ = randn(), count--;
        while (count >= 8) {
            const size_t pairs = std::min<size_t>(count / 2, 255);
            double uniform[510], squares[255], logs[255];
            fill_rand(uniform, 2 * pairs);
            size_t kept = 0;
            for (size_t k = 0; k < pairs; k++) {
                const double x = 2 * uniform[2 * k] - 1, y = 2 * uniform[2 * k + 1] - 1, square = x * x + y * y;
                to[2 * kept] = y, to[2 * kept + 1] = x, squares[kept] = square;
                kept += (square < 1) & (square > 0);
            }
            for (size_t k = 0; k < kept; k++) logs[k] = std::log(squares[k]);
            for (size_t k = 0; k < kept; k++) {
                const double scale = std::sqrt(-2 * logs[k] / squares[k]);
                to[2 * k] *= scale, to[2 * k + 1] *= scale;
            }
            to += 2 * kept, count -= 2 * kept;
        }
        while (count--) *to++ = randn();
    }
    // By inversion, as NumPy does, but for many draws at once.
    __attribute__((noinline)) void fill_binomial(double* __restrict to, size_t count, double n, double chance) {
        const double p = std::min(chance, 1 - chance), q = 1 - p, of_none = std::exp(n * std::log(q));
        for (size_t length; (length = std::min<size_t>(count, 128)); to += length, count -= length) {
            double left[128] = {}, hits[128] = {}, share = of_none;
            fill_rand(left, length);
            for (int64_t x = 1, any = 1; any && x <= n; share = (n - x + 1) * p * share / (x * q), x++) {
                any = 0;
                for (int k = 0; k < 128; k++) {
                    const int64_t is_more = -(left[k] > share);
                    hits[k] += left[k] > share ? 1.0 : 0.0, left[k] -= share, any |= is_more;
                }
            }
            for (size_t k = 0; k < length; k++) to[k] = chance > 0.5 ? n - hits[k] : hits[k];
        }
    }
};
namespace brian { thread_local Draws* _random_generators; }

// Replaces each flag that is set by the next of the numbers that `fill` draws.
template <typename Fill> inline void _where_flagged(double* flags, size_t count, Fill fill) {
    for (size_t length; (length = std::min<size_t>(count, 512)); flags += length, count -= length) {
        double drawn[513];
        size_t wanted = 0, taken = 0;
        for (size_t k = 0; k < length; k++) wanted += flags[k] != 0;
        fill(drawn, wanted), drawn[wanted] = 0;
        for (size_t k = 0; k < length; k++) {
            const bool is_set = flags[k] > 0;
            flags[k] = drawn[taken], taken += is_set;
        }
    }
}

// Those of a tick's events that lie in a subgroup. The space holds them in order, then their number.
struct Events {
    const int32_t *first, *last;
    Events(const int32_t* space, int size, int start, int stop) : first(space), last(space + space[size]) {
        while (start > 0 && first < last && *first < start) first++;
        while (stop < size && first < last && last[-1] >= stop) last--;
    }
    const int32_t* begin() const { return first; }
    const int32_t* end() const { return last; }
    int count() const { return last - first; }
};

// Synapses of one cell that have one delay. They are neighbours in the order of a queue.
struct Span { int32_t first, last, cell; };

// A ring with a list of spans for each coming tick.
struct Queue {
    const int32_t *starts = nullptr, *bounds, *delays;  // each cell's first span, and those of the spans
    const int32_t *synapses, *far_ends;
    std::vector<std::vector<Span>> ring, aside;
    std::vector<int32_t> listed;
    size_t now = 0, aside_now = 0;
    __attribute__((noinline)) void push(Events events, int start) {
        for (const int cell : events)
            for (int k = starts[cell - start]; k < starts[cell - start + 1]; k++) {
                const size_t due = now + delays[k];
                ring[due < ring.size() ? due : due - ring.size()].push_back({bounds[k], bounds[k + 1], cell});
            }
    }
    size_t count_due() const {
        size_t count = 0;
        for (const Span span : ring[now]) count += span.last - span.first;
        return count;
    }
    // The due spans, synapse by synapse. Eight at a time are copied, so that few branches depend on a span's length.
    __attribute__((noinline)) size_t list_due() {
        const size_t count = count_due();
        if (listed.size() < 3 * (count + 8)) listed.resize(3 * (count + 8));
        const size_t stride = listed.size() / 3;
        int32_t* to = listed.data();
        for (const Span span : ring[now]) {
            for (int k = 0; k == 0 || k < span.last - span.first; k += 8) {
                std::memcpy(to + k, synapses + span.first + k, 32);
                std::memcpy(to + stride + k, far_ends + span.first + k, 32);
                std::fill_n(to + 2 * stride + k, 8, span.cell);
            }
            to += span.last - span.first;
        }
        return count;
    }
    void advance() {
        ring[now].clear();
        if (++now == ring.size()) now = 0;
    }
};

// Event-driven traces decay over whole numbers of steps, so the same few `exp` recur. This keeps them.
struct Decays {
    static constexpr int index_bits = 13;
    struct { uint64_t exponent = 0; double value = 1; } known[1 << index_bits];
    double of(double exponent) {
        const uint64_t bits = _bits_of(exponent);
        auto& entry = known[bits * 0x9E3779B97F4A7C15 >> (64 - index_bits)];
        if (__builtin_expect(entry.exponent != bits, 0)) entry = {bits, std::exp(exponent)};
        return entry.value;
    }
};

constexpr int clock_count = {{clock_count}};
constexpr double epsilon = 1e-4;  // of a step, within which two times are the same

// It ticks every `dt`, or else at the listed times. After a restart, it may lag behind whole steps.
struct Clock {
    double* t;
    int64_t* step;
    const double *dt, *times;
    double lag_after(double time) const { return std::abs(*t - time) < epsilon * *dt ? 0 : *t - time; }
    void set(int64_t to, double lag) const { *step = to, *t = times ? times[to] : lag + to * *dt; }
};
struct Watched { const void* values; int64_t count, bytes; };
struct Setting {
    void** arrays;
    const double* constants;
    int64_t *careful, *room;  // careful: some value is not finite, so sums skip nothing
    double* now;
    int64_t* failure;
    const Clock* clocks;
    const Watched* watched;
    int64_t (*grow)(int64_t runner, int64_t needed);
    int64_t watched_count, queue_count;
};
struct Context : Setting {
    Draws* draws;
    bool is_suspended = false;
    int64_t alarms = 0;
    std::vector<Queue> queues;
    std::vector<double> drawn;
    bool has_clipped[{{kernels|length + 1}}];  // since the weights could be replaced
    bool went_backwards = false;  // the last loop over long rows
    Decays decays;
    double* room_for(size_t count) {
        if (drawn.size() < count) drawn.resize(count);
        return drawn.data();
    }
};

// Before a loop. Unrolled whole before the vectoriser sees it, a short one would stay scalar.
#define _PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define _SHORT_LOOP(times) _PRAGMA(clang loop vectorize(enable) unroll(disable))
#define _LONG_LOOP(times) _PRAGMA(clang loop vectorize(enable) interleave_count(1) unroll_count(times))
#else
#define _SHORT_LOOP(times) _PRAGMA(GCC unroll times)
#define _LONG_LOOP _SHORT_LOOP
#endif

#ifdef __AVX512F__
#define LANES 8
#define NONZERO_LANES(words) __builtin_ia32_cmpq512_mask(words, Words{}, 4, 0xff)
#else
#define LANES 4
#define NONZERO_LANES(words) __builtin_ia32_movmskpd256((double __attribute__((vector_size(32))))(words != 0))
#endif

template <typename T> inline int int_(T value) { return (int)value; }

template <typename T> inline T _branchless_clip(T value, double low, double high) {
    const double raised = low > value ? low : value;
    return high < raised ? high : raised;
}

// Written as `if`, several choices by one flag become one branch, which is not vectorised.
inline double _either(int64_t is_first, double first, double second) {
    return _from_bits(_bits_of(second) ^ ((_bits_of(first) ^ _bits_of(second)) & -(uint64_t)is_first));
}

// Brian2's test for the end of refractoriness, without its division and its integers.
inline double _whole_steps(double time, double dt) { return std::trunc((time + 1e-3 * dt) / dt); }
inline bool _has_lasted(double time, double dt, double steps) { return time >= (steps - (steps > 0 ? 1e-3 : 1 + 1e-3)) * dt; }

// As a double, a comparison stays in the vector registers.
inline double int_(bool value) { return _either(value, 1, 0); }

template <typename T> inline bool _is_nonzero(T value) { return value != 0; }
inline bool _is_nonzero(double value) { return _bits_of(value) != 0; }

#ifdef __AVX2__
typedef long long Words __attribute__((vector_size(LANES * 8)));
#endif

template <int count, typename T> inline bool _all_zero(const T* values) {
    uint64_t any = 0;
    int k = 0;
#ifdef __AVX2__
    Words words, all = {};
    _PRAGMA(GCC unroll 16)
    for (; sizeof(T) == 8 && k + LANES <= count; k += LANES) std::memcpy(&words, values + k, sizeof words), all |= words;
    any = NONZERO_LANES(all);
#endif
    for (; k < count; k++) any |= _is_nonzero(values[k]);
    return any == 0;
}

// A bit for each of the next values, up to 64, that is not zero. There are `total` in all.
template <int total, typename T> inline uint64_t _bits(const T* values, int passed) {
    const auto of = [values](auto size) {
        uint64_t bits = 0;
        int k = 0;
#ifdef __AVX2__
        _PRAGMA(GCC unroll 16)
        for (int n = 0; n < (sizeof(T) == 8) * size / LANES; n++, k += LANES) {
            Words words;
            std::memcpy(&words, values + k, sizeof words);
            bits |= (uint64_t)NONZERO_LANES(words) << k;
        }
#endif
        for (; k < size; k++) bits |= (uint64_t)_is_nonzero(values[k]) << k;
        return bits;
    };
    return total - passed >= 64 ? of(std::integral_constant<int, 64>()) : of(std::integral_constant<int, total % 64>());
}
inline bool _any_bit(const uint64_t* words, uint64_t start, uint64_t stop) {
    uint64_t any = 0;
    for (uint64_t word = start / 64, from = start % 64; 64 * word < stop; word++, from = 0)
        any |= words[word] & -1ULL << from & -1ULL >> std::max<int64_t>(0, 64 * word + 64 - stop);
    return any;
}
// Going through the set bits takes no branch for each of the others.
#define _FOR_BITS(k, bits) for (uint64_t _left = bits, k; _left && (k = __builtin_ctzll(_left), true); _left &= _left - 1)

{% include 'vector_maths.cpp' %}

using namespace std;
{{support}}
{% for kernel in kernels %}
namespace runner{{loop.index0}} {
{{kernel.body}}
}
{% endfor %}

inline bool overflowed() {
#ifdef __x86_64__
    return __builtin_ia32_stmxcsr() & 0b1101;  // the same three, which Windows numbers otherwise
#else
    return std::fetestexcept(FE_OVERFLOW | FE_DIVBYZERO | FE_INVALID);
#endif
}

template <typename T> bool is_finite(const T* values, int64_t count) {
    int64_t bad = 0;
    for (int64_t k = 0; k < count; k++) bad += !(std::abs(values[k]) <= numeric_limits<T>::max());
    return !bad;
}

// Looks for infinities and NaNs in the watched arrays of up to so many values.
__attribute__((noinline)) void look_for_failure(Context& c, int64_t longest) {
    for (int64_t k = 0; k < c.watched_count && *c.failure < 0; k++) {
        const Watched& w = c.watched[k];
        if (w.count > longest) continue;
        if (!(w.bytes == 8 ? is_finite((double*)w.values, w.count) : is_finite((float*)w.values, w.count)))
            *c.failure = k, *c.careful = true;
    }
    std::feclearexcept(FE_ALL_EXCEPT);
}

// The compiler may divide by zero on a branch that it then drops, so alarms are heeded ever less.
inline void heed_alarm(Context& c) {
    c.alarms++;
    if (c.alarms & (c.alarms - 1)) std::feclearexcept(FE_ALL_EXCEPT);
    else look_for_failure(c, INT64_MAX);
}

// Brian2's `Network.run`: the clocks that are furthest behind tick together.
void run(Context& c, const bool* active, double seconds) {
    const double end = *c.now + seconds;
    double lags[clock_count];
    bool due[clock_count];
    for (int k = 0; k < clock_count; k++) lags[k] = c.clocks[k].lag_after(*c.clocks[k].step * *c.clocks[k].dt);
    void** const arrays = c.arrays;
    const int64_t alarms = c.alarms;
    while (true) {
        int next = 0;
        for (int k = 1; k < clock_count; k++) if (*c.clocks[k].t < *c.clocks[next].t) next = k;
        const double t = *c.clocks[next].t, dt = *c.clocks[next].dt;
        if (t >= end - epsilon * dt) {
            *c.now = std::abs(t - end) < epsilon * dt ? t : end;  // so that rounding cannot add up
            break;
        }
        for (int k = 0; k < clock_count; k++)
            due[k] = clock_count == 1 || *c.clocks[k].t - t < epsilon * std::min(dt, *c.clocks[k].dt);
        {% for kernel in kernels %}{% set n = loop.index0 %}
        if (active[{{n}}] & due[{{clock_of[n]}}]) {
            {%- if kernel.room %}
            const int64_t needed = *(int32_t*)arrays[{{kernel.room[0]}}] + {{kernel.room[1]}};
            if (needed > c.room[{{n}}]) {
                if (overflowed()) heed_alarm(c);
                if (!(c.room[{{n}}] = c.grow({{n}}, needed))) memory_fails();
            }
            {%- endif %}
            runner{{n}}::_run(c{% for type, slot in kernel.arguments %}, ({{type}}*)arrays[{{slot}}]{% endfor %});
        }
        {%- endfor %}
        if (overflowed()) heed_alarm(c);
        for (int k = 0; k < clock_count; k++)
            if (due[k]) c.clocks[k].set(*c.clocks[k].step + 1, lags[k]);
    }
    {%- for kernel in kernels %}{% if kernel.events %}
    if (active[{{loop.index0}}]) ((int32_t*)arrays[{{kernel.events[0]}}])[{{kernel.events[1]}}] = 0;
    {%- endif %}{% endfor %}
    if (c.alarms > alarms && c.is_suspended) look_for_failure(c, 1 << 14);  // before it is undone
}

enum { END, RUN, COPY, FEED, TAP, MOVE, SHIFT, RESTART };
enum { SUSPEND, REWIND, RESUME };
struct Action { int64_t kind; char* array; union { char* source; int64_t table, count; double seconds; }; int64_t bytes; };

__attribute__((noinline)) void move(Context& c, int64_t move) {
    for (Queue& queue : c.queues) {
        if (move == SUSPEND) queue.aside = queue.ring, queue.aside_now = queue.now;
        if (move == REWIND) for (auto& due : queue.ring) due.clear();
        if (move == RESUME) queue.ring.swap(queue.aside), queue.now = queue.aside_now;
    }
    std::memset(c.has_clipped, 0, sizeof c.has_clipped);
    if (move != REWIND) c.is_suspended = move == SUSPEND;
}

}

extern "C" {

EXPORTED Context* create(const Setting* setting) {
    Context* c = new Context{*setting};
    c->queues.resize(c->queue_count);
    return c;
}

EXPORTED void destroy(Context* c) { delete c; }

// After two generators and two counts come the routines, the tables, and room for a copy of those.
__attribute__((noinline)) static void carry_out(
    Context* c, Draws** draws, const int64_t* order, const int64_t* rows, int64_t count) {
    const int64_t routines = (int64_t)draws[2], table_count = (int64_t)draws[3];
    char** const pointers = (char**)(draws + 4);
    char** const tables = pointers + routines + table_count;
    std::copy(tables - table_count, tables, tables);
    std::feclearexcept(FE_ALL_EXCEPT);
    c->alarms = 0;
    std::memset(c->has_clipped, 0, sizeof c->has_clipped);
    brian::_random_generators = c->draws = draws[c->is_suspended];
    for (int64_t n = 0; n < count; n++)
        for (const Action* a = (Action*)pointers[order[n]]; a->kind != END; a++) {
            if (a->kind == COPY && a->bytes == 8) std::memcpy(a->array, a->source, 8);
            else if (a->kind == COPY) std::memcpy(a->array, a->source, a->bytes);
            else if (a->kind == FEED) std::memcpy(a->array, tables[a->table] + rows[n] * a->bytes, a->bytes);
            else if (a->kind == RUN) run(*c, (bool*)a->array, a->seconds);
            else if (a->kind == TAP) {
                std::memcpy(tables[a->table], a->array, a->bytes);
                tables[a->table] += a->bytes;
            } else if (a->kind == SHIFT) {
                for (int64_t k = 0; k < a->count; k++)
                    a->bytes == 8 ? ((double*)a->array)[k] -= *c->now : ((float*)a->array)[k] -= *c->now;
            } else if (a->kind == RESTART) {
                for (int k = 0; k < clock_count; k++) c->clocks[k].set(0, c->clocks[k].lag_after(*c->now));
                *c->now = 0;
            } else {
                move(*c, (int64_t)a->array);
                brian::_random_generators = c->draws = draws[c->is_suspended];
            }
        }
    if (c->alarms) look_for_failure(*c, INT64_MAX);
}

static int64_t fails(Context* c, Draws** draws, const int64_t* order, const int64_t* rows, int64_t count) {
    UNLESS_MEMORY_FAILS(carry_out(c, draws, order, rows, count))
    return 0;
}

EXPORTED int64_t perform(Context* c, Draws** draws, const int64_t* order, const int64_t* rows, int64_t count) {
#if defined(__x86_64__) && {{integrates|int}}
    // What decays for long gets stuck below 1e-308, where arithmetic is slow. As in standalone, it becomes 0.
    const unsigned usual = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(usual | 0x8000);
    const int64_t has_failed = fails(c, draws, order, rows, count);
    __builtin_ia32_ldmxcsr(usual);
    return has_failed;
#else
    return fails(c, draws, order, rows, count);
#endif
}

EXPORTED void watch(Context* c) { look_for_failure(*c, INT64_MAX); }

EXPORTED void wire_queue(Context* c, int64_t k, const int32_t* const* arrays) {
    c->queues[k] = arrays ? Queue{arrays[0], arrays[1], arrays[2], arrays[3], arrays[4]} : Queue{};
}

// A queue in one array: the number of lists, where each ends, and then their spans.
EXPORTED int64_t read_queue(Context* c, int64_t k, int32_t* flat) {
    const Queue& queue = c->queues[k];
    const size_t lists = queue.ring.size();
    int32_t filled = 0;
    for (size_t n = 0; n < lists; n++) {
        const auto& due = queue.ring[(queue.now + n) % lists];
        if (flat) std::copy(due.begin(), due.end(), (Span*)(flat + 1 + lists) + filled);
        filled += due.size();
        if (flat) flat[0] = lists, flat[1 + n] = filled;
    }
    return 1 + lists + 3 * filled;
}

EXPORTED void write_queue(Context* c, int64_t k, const int32_t* flat) {
    Queue& queue = c->queues[k];
    const Span* spans = (const Span*)(flat + 1 + flat[0]);
    queue.ring.resize(flat[0]);
    queue.now = 0;
    for (int n = 0; n < flat[0]; n++) queue.ring[n].assign(spans + (n ? flat[n] : 0), spans + flat[1 + n]);
}

}
