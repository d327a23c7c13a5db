// Functions for differential equations. Unlike the C library's they vectorise; they may differ in the last bits.
#define _INLINED __attribute__((always_inline)) inline
constexpr double _shift = 0x1.8p52;  // adding it leaves a whole number in the low bits

// exp(x) is (1 + excess) * one * other. The last two are powers of 2, whose product might overflow.
struct Exponential { double excess, one, other; };
_INLINED Exponential _exponential(double x) {
    x = _branchless_clip(x, -746, 711);
    const double shifted = x * 1.4426950408889634 + _shift, k = shifted - _shift;
    const double r = (x - k * 0x1.62e42fee00000p-1) - k * 0x1.a39ef35793c76p-33;
    // Estrin's scheme: its steps wait for each other far less than Horner's.
    const double r2 = r * r, r4 = r2 * r2;
    const auto terms = [&](double n, double first) {
        return (first + first / (n + 1) * r) + r2 * (first / ((n + 1) * (n + 2)) + first / ((n + 1) * (n + 2) * (n + 3)) * r);
    };
    const double rest = terms(2, 1. / 2) + r4 * terms(6, 1. / 720) + r4 * r4 * terms(10, 1. / 3628800);
    const uint64_t power = (_bits_of(shifted) & 0xffff) ^ 0x8000, half = power >> 1;  // k + 0x8000
    return {r + r2 * rest, _from_bits((half - 0x4000 + 1023) << 52), _from_bits((power - half - 0x4000 + 1023) << 52)};
}

_INLINED double _vector_exp(double x) {
    const Exponential parts = _exponential(x);
    return (1 + parts.excess) * parts.one * parts.other;
}

_INLINED double _vector_expm1(double x) {
    const Exponential parts = _exponential(_branchless_clip(x, -40, 710));
    const double inverse = _from_bits((2046ULL << 52) - _bits_of(parts.other));
    return (parts.excess * parts.one + (parts.one - inverse)) * parts.other;
}

_INLINED double _vector_exprel(double x) {
    const double near = 1 + x * (1. / 2 + x * (1. / 6 + x * (1. / 24 + x * (1. / 120 + x * (1. / 720)))));
    return std::abs(x) < 0.01 ? near : (_vector_exp(x) - 1) / (std::abs(x) < 0.01 ? 1 : x);
}

_INLINED double _vector_tanh(double x) {
    const double below = _vector_expm1(-2 * std::abs(x));
    return std::copysign(below / (below + 2), x);
}

_INLINED double _vector_cosh(double x) {
    const Exponential parts = _exponential(std::abs(x));
    const double half = (1 + parts.excess) * parts.one * 0.5 * parts.other;
    return half + 0.25 / half;
}

// The sine of x + turn * pi. The first parts of pi are short, so that their multiples are exact.
_INLINED double _sine(double x, double turn) {
    const double shifted = (x * 0.3183098861837907 + turn) + _shift, k = (shifted - _shift) - turn;
    const double rest = (((x - k * 0x1.921fb50p+1) - k * 0x1.110b460p-25) - k * 0x1.1a62630p-53) - k * 0x1.8a2e03707344ap-80;
    const double r = _branchless_clip(rest, -2, 2) + (x - x);  // past 1e15 the phase is lost, but a sine stays small
    const double r2 = r * r, r4 = r2 * r2, r8 = r4 * r4;
    const auto terms = [&](double n, double factorial) { return -1 / factorial + r2 * (1 / (factorial * (n + 1) * (n + 2))); };
    const double series = (terms(3, 6) + r4 * terms(7, 5040))
        + r8 * ((terms(11, 39916800) + r4 * terms(15, 1307674368000)) + r8 * terms(19, 121645100408832000));
    return _from_bits(_bits_of(_branchless_clip(r + r * r2 * series, -1, 1)) ^ _bits_of(shifted) << 63);
}
_INLINED double _vector_sin(double x) { return _sine(x, 0); }
_INLINED double _vector_cos(double x) { return _sine(x, 0.5); }

// With x = m * 2**k and s = (m - 1) / (m + 1), it is k * log(2) + 2 * (s + s**3 / 3 + ...).
_INLINED double _vector_log(double x) {
    constexpr uint64_t root_of_half = 0x3fe6a09e667f3bcd, exponent = 0xfffULL << 52;
    const double scaled = x * _either(x < 1, 0x1p54, 1), bias = _either(x < 1, _shift + 1023 + 54, _shift + 1023);  // for the tiniest
    const uint64_t moved = _bits_of(scaled) + (_bits_of(1.0) - root_of_half);
    const double k = _from_bits(_bits_of(_shift) | moved >> 52) - bias;
    const double f = _from_bits((moved & ~exponent) + root_of_half) - 1, s = f / (f + 2);
    const double s2 = s * s, s4 = s2 * s2, s8 = s4 * s4;
    const auto terms = [&](double n) { return 2 / n + s2 * (2 / (n + 2)); };
    const double series = (terms(3) + s4 * terms(7)) + s8 * ((terms(11) + s4 * terms(15)) + s8 * terms(19));
    const double result = k * 0x1.62e42fee00000p-1 + ((f - s * (f - s2 * series)) + k * 0x1.a39ef35793c76p-33);
    // The engine looks for infinities and NaNs once an operation signals one, as this division does.
    const bool is_usual = (x > 0) & (x < INFINITY);
    return _either(is_usual, result, _either(x == 0, -1, _either(x > 0, 1, 0))) / _either(is_usual, 1, 0);
}

template <int power> _INLINED double _whole_power(double x) {
    if constexpr (power < 0) return 1 / _whole_power<-power>(x);
    else if constexpr (power == 0) return 1;
    else if constexpr (power % 2) return _whole_power<power - 1>(x) * x;
    else return _whole_power<power / 2>(x) * _whole_power<power / 2>(x);
}
