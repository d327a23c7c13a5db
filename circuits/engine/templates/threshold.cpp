{# USES_VARIABLES { N } #}
{% extends 'common_group.cpp' %}

{% block maincode %}
    {% import 'loop_parts.cpp' as parts with context %}
    {% set spikes = get_array_name(eventspace_variable) %}
    {{scalar_code|join("\n")}}
    {{parts.draw("N")}}
    // Testing all cells first vectorises, and most words of the result are then zero.
    {{"static thread_local " if owner|length > 65536 else ""}}uint64_t _words[(N + 7) / 8];
    _words[(N - 1) / 8] = 0;
    bool* const __restrict _fires = (bool*)_words;
    for (int _idx = 0; _idx < N; _idx++) {
        {{parts.body()}}
        _fires[_idx] = _cond;
    }
    int _count = 0;
    for (int _start = 0; _start < N; _start += 8) {
        uint64_t _word;
        for (std::memcpy(&_word, _fires + _start, 8); _word; _word &= _word - 1)
            {{spikes}}[_count++] = _start + __builtin_ctzll(_word) / 8;
    }
    {{spikes}}[N] = _count;
    {% if _uses_refractory %}
    for (int _n = 0; _n < _count; _n++) {
        {{not_refractory}}[{{spikes}}[_n]] = false;
        {{lastspike}}[{{spikes}}[_n]] = {{t}};
    }
    {% endif %}
{% endblock %}
