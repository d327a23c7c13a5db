{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set spikes = get_array_name(eventspace_variable) %}
    {{scalar_code|join("\n")}}
    {{parts.draw("N")}}
    %WIDEN%
    int _count = 0;
    _PRAGMA(GCC unroll 4)
    for (int _start = 0; _start < N; _start += 64) {
        int64_t _fires[64];
        const int _size = std::min<int>(64, N - _start);
        for (int _k = 0; _k < _size; _k++) {
            const int _idx = _start + _k;
            {{parts.body("_idx")}}
            _fires[_k] = _cond;
        }
        uint64_t _fired = _bits<N>(_fires, _start);
        // The first two are noted whether they exist or not, which spares branches that nobody can predict.
        for (int _n = 0; _n < 2; _n++, _fired &= _fired - 1) {
            {{spikes}}[_count] = _start + __builtin_ctzll(_fired | 1ULL << 63);
            _count += _fired != 0;
        }
        _FOR_BITS(_bit, _fired) {{spikes}}[_count++] = _start + _bit;
    }
    %NARROW%
    {{spikes}}[N] = _count;
    {% if _uses_refractory %}
    for (int _n = 0; _n < _count; _n++) {
        {{not_refractory}}[{{spikes}}[_n]] = false;
        {{lastspike}}[{{spikes}}[_n]] = {{t}};
    }
    {% endif %}
{% endblock %}
